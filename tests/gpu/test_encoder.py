import io

import numpy as np
import pytest
from PIL import Image

from foveate.images.encode import encode
from foveate.images.samples import psnr
from tests.support.pictures import card, encoded, texture
from tests.support.server import wait_for, with_module

SIZES = [(64, 64), (65, 4096), (2047, 2045), (4096, 67), (1920, 1080), (101, 67), (4096, 4096)]
SWAP_RED_AND_BLUE = "from foveate.backends.cuda import nvjpeg; nvjpeg.BGRI = 5"

# Once the encoders have passed their checks, nvJPEG is handed a pixel format that does not exist.
FAILS_LATER = """
from foveate.backends.cuda import nvjpeg
from foveate.backends.cuda.models.pictures import PictureModel

open_encoders = PictureModel.open_encoders

def open_and_spoil(model):
    open_encoders(model)
    nvjpeg.BGRI = 99

PictureModel.open_encoders = open_and_spoil
"""


def decoded(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg)))[..., ::-1]


def is_opencvs(server, upload):
    png, jpeg = (
        server.http.post("/stylize", content=upload, params={"format": format}).content
        for format in ("png", "jpeg")
    )
    return jpeg == encode(np.ascontiguousarray(decoded(png)), "jpeg")


@pytest.mark.parametrize("noisy", [False, True])
def test_one_encoder_is_as_good_as_opencv_at_size_after_size(cupy, noisy):
    from foveate.backends.cuda.nvjpeg import Encoder

    encoder = Encoder()
    for size in SIZES:
        # Black and white noise gives the longest files.
        bgr = texture(*size)[..., [0, 0, 0]] // 128 * 255 if noisy else np.asarray(card(size))
        on_gpu = cupy.asarray(np.ascontiguousarray(bgr))
        ours = encoder.encode(on_gpu.data.ptr, size, cupy.cuda.Stream.null).tobytes()
        theirs = encode(np.ascontiguousarray(bgr), "jpeg")
        assert psnr(decoded(ours), bgr) > min(40, psnr(decoded(theirs), bgr) - 1), size
        assert len(ours) < 1.1 * len(theirs), size


def test_the_gpu_encodes_a_style(server):
    assert "encoder" not in server.models()["tint"]["fallbacks"]
    assert not is_opencvs(server, encoded(card(), "PNG"))


def test_an_encoder_that_fails_its_check_yields_to_the_cpu(start, models_folder, tmp_path):
    env = with_module(tmp_path, "sitecustomize", SWAP_RED_AND_BLUE)
    server = start(models=models_folder, env=env)
    assert "encoding on the CPU" in server.models()["tint"]["fallbacks"]["encoder"]
    assert "encoding on the CPU" in server.log
    assert server.metric("foveate_fallback", part="encoder") == 1
    assert is_opencvs(server, encoded(card(), "PNG"))


def test_an_encoder_that_fails_in_service_yields_to_the_cpu(start, models_folder, tmp_path):
    server = start(models=models_folder, env=with_module(tmp_path, "sitecustomize", FAILS_LATER))
    assert "encoder" not in server.models()["tint"]["fallbacks"]
    assert is_opencvs(server, encoded(card(), "PNG"))
    wait_for(lambda: "encoder" in server.models()["tint"]["fallbacks"])
    assert "encoding on the CPU" in server.log
    assert server.metric("foveate_fallback", part="encoder") == 1
