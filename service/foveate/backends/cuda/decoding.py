"""Opens the decoders that work on this GPU, and puts them in order of preference."""

from collections.abc import Callable
from typing import NamedTuple

import cupy
import cv2
import numpy as np

from foveate.backends import selfcheck
from foveate.backends.cuda.decoders import hardware
from foveate.backends.cuda.decoders.base import Decoder
from foveate.backends.cuda.staging import StagingArea, StagingPool
from foveate.errors import Unavailable
from foveate.images.samples import psnr, sample

_SAMPLINGS = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420)


class Choice(NamedTuple):
    pool: StagingPool
    fallback: str | None = None
    """Why a quicker decoder is not in use."""


def choose(setting: str, areas: int, pixels: int) -> Choice:
    if setting == "cpu":
        return Choice(StagingPool(areas, pixels))
    try:
        for_crops = checked(hardware.open_decoder)
        # A style magnifies colour edges.
        for_pictures = checked(lambda: hardware.open_decoder(interpolate=True))
        # Within the `try`: many processes on one card can use up the decoder's states.
        return Choice(StagingPool(areas, pixels, [for_crops], [for_pictures]))
    except Unavailable as error:
        return Choice(StagingPool(areas, pixels), f"{error}: decoding on the CPU")


def checked(open_decoder: Callable[[], Decoder]) -> Decoder:
    """Raises Unavailable unless the decoder opens and agrees with the CPU."""
    decoder = open_decoder()
    area, name = StagingArea(0, [decoder]), decoder.limits.name
    for seed, sampling in enumerate(_SAMPLINGS):
        picture = sample(seed, sampling)
        if area.stage(selfcheck.work_for([picture], None, name)):
            raise Unavailable(f"The {name} decoder refuses a plain JPEG")
        pixels = np.empty_like(picture.bgr)
        area.pixels.download(pixels, cupy.cuda.Stream.null)
        cupy.cuda.Stream.null.synchronize()
        if (agreement := psnr(pixels, picture.bgr)) < decoder.min_psnr:
            raise Unavailable(f"The {name} decoder is only {agreement:.1f} dB from the CPU's")
    return decoder
