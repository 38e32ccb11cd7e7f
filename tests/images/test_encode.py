import io

import numpy as np
import pytest
from PIL import Image

from foveate.images.encode import encode
from tests.support.pictures import texture


@pytest.mark.parametrize("length", [588, 65519, 65520, 300_000, 255 * 65519, 255 * 65519 + 1])
def test_a_jpeg_keeps_any_profile_that_it_can_hold(length):
    bgr, profile = texture(33, 17), np.random.default_rng(0).bytes(length)
    bare, tagged = (Image.open(io.BytesIO(encode(bgr, "jpeg", each))) for each in (None, profile))
    assert tagged.info.get("icc_profile") == (profile if length <= 255 * 65519 else None)
    assert tagged.applist[0][0] == "APP0"
    np.testing.assert_array_equal(tagged, bare)
