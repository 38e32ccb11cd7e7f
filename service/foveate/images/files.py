"""Reads a picture file for the commands that run a model with no service."""

from pathlib import Path

import numpy as np

from foveate.images import decode, formats, limits
from foveate.images.records import Pixels
from foveate.images.resize import upright


def read_upright(path: Path, max_megapixels: float, bits: int | None = None) -> Pixels:
    """Returns BGR pixels as a service would decode them. Raises OSError or RequestError."""
    data = path.read_bytes()
    format = formats.identify(data)
    limits.check_megapixels(decode.read_size(data, format), max_megapixels)
    picture = decode.decode(data, format, bits)
    pixels = np.frombuffer(picture.bgr, np.uint8).reshape(picture.height, picture.width, 3)
    return upright(pixels, picture.orientation)
