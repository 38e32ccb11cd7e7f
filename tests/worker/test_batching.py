import numpy as np
import pytest

from foveate.images.records import PICTURE
from foveate.worker.batching import batch_length


@pytest.mark.parametrize(
    ("waiting", "max_pixels", "expected"),
    [
        (1, 999, 1),
        (9, 999, 9),
        (18, 999, 16),
        (30, 999, 30),
        (40, 999, 32),
        (200, 999, 64),
        (9, 35, 3),
        (9, 5, 1),
    ],
)
def test_batch_length(waiting, max_pixels, expected):
    pictures = np.zeros(waiting, PICTURE)
    pictures["stored_width"], pictures["stored_height"] = 5, 2
    assert batch_length(pictures, [1, 4, 16, 32, 64], max_pixels) == expected
