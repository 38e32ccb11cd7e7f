"""libjpeg in the worker, so that JPEGs take the same route with a GPU and without one."""

import ctypes

import numpy as np

from foveate.backends.base import ALL_SAMPLINGS, CPU_DECODER, DecoderLimits
from foveate.errors import RequestError
from foveate.images.decode import decode
from foveate.images.records import Pixels

# A larger picture would hold up its batch, so a front end decodes it.
LIMITS = DecoderLimits(CPU_DECODER, ALL_SAMPLINGS, max_pixels=2_000_000)


def decode_jpeg(picture: np.void) -> Pixels | None:
    """None for a bad file. Its front end then tries it, and words what is wrong."""
    data = ctypes.string_at(int(picture["address"]), int(picture["jpeg_size"]))
    try:
        decoded = decode(data, "JPEG")
    except RequestError:
        return None
    return np.frombuffer(decoded.bgr, np.uint8).reshape(decoded.height, decoded.width, 3)
