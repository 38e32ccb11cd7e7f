"""Opens the decoders that work on this GPU."""

import cupy
import cv2
import numpy as np

from foveate.backends import selfcheck
from foveate.backends.cuda.decoders import hardware
from foveate.backends.cuda.decoders.base import Decoder
from foveate.backends.cuda.decoders.jpeg.decoder import BASELINE, PROGRESSIVE
from foveate.backends.cuda.stage import CudaStage
from foveate.errors import Unavailable
from foveate.images.samples import psnr, sample

_SAMPLINGS = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420)


def open_stage(setting: str, pixels: int) -> tuple[CudaStage, str | None]:
    """With the decoders that pass their check, and why any others are not in use."""
    cupy.cuda.runtime.setDevice(0)  # a new thread has no CUDA context yet
    if setting == "cpu":
        return CudaStage(pixels), None
    try:  # the stage too: many processes on one card can use up the hardware's states
        if setting == "hardware":  # never a stand-in, since it passes pixels that end early
            return CudaStage(pixels, _hardware()), None
        progressive, lack = _progressive()
        return CudaStage(pixels, [checked(BASELINE), *progressive]), lack
    except Unavailable as error:
        cause = str(error)  # the error's traceback would keep a second budget on the GPU
    return CudaStage(pixels), f"{cause}: decoding on the CPU"


def _progressive() -> tuple[list[Decoder], str | None]:
    try:
        return [checked(PROGRESSIVE)], None
    except Unavailable as error:
        return [], f"{error}: decoding progressive JPEGs on the CPU"


def _hardware() -> list[Decoder]:
    return [checked(hardware.open_decoder(interpolate)) for interpolate in (False, True)]


def checked(decoder: Decoder) -> Decoder:
    """Raises Unavailable unless the decoder agrees with the CPU."""
    stage, name = CudaStage(0, [decoder._replace(states=1)]), decoder.limits.name
    for seed, sampling in enumerate(_SAMPLINGS):
        picture = sample(seed, sampling, decoder.limits.progressive)
        pixels = np.empty_like(picture.bgr)
        with stage.decoded(selfcheck.records([picture], as_files=True), [0]) as decoded:
            if decoded.failed:
                raise Unavailable(f"The {name} decoder refuses a plain JPEG")
            stage.budget.memory.download(pixels, cupy.cuda.Stream.null)
            cupy.cuda.Stream.null.synchronize()
        if (agreement := psnr(pixels, picture.bgr)) < decoder.min_psnr:
            raise Unavailable(f"The {name} decoder is only {agreement:.1f} dB from the CPU's")
    return decoder
