"""PNG and HEIC files through a real service, whose decoders for them are on the GPU."""

import numpy as np
import pytest

from bench import heic_files
from tests.support import models
from tests.support.pictures import CORNERS, assert_close, card, encoded
from tests.support.server import problem


def _heic(size):
    return heic_files.saved(np.asarray(card(size).convert("RGB")))


def _grainy_png(size):
    """A flat picture would go to a free core."""
    grain = np.random.default_rng(0).integers(0, 2, (size[1], size[0], 3), np.uint8)
    picture = card(size).convert("RGB")
    picture.frombytes((np.asarray(picture) ^ grain).tobytes())
    return encoded(picture, "PNG")


@pytest.mark.parametrize(("decoder", "make"), [("cuda-png", _grainy_png), ("nvdec-heic", _heic)])
def test_a_file_is_decoded_on_the_gpu_and_a_cut_one_is_refused(start, decoder, make):
    server, file = start(), make((1280, 960))
    assert decoder in server.models()["quadrants"]["decoders"]
    assert_close(models.seen(server, file), CORNERS)
    assert server.metric("foveate_images_decoded_total", decoder=decoder) == 1
    assert problem(server.classify(file[: len(file) // 2]))[0] == 400
