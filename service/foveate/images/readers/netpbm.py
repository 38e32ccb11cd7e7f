"""Reads PBM, PGM and PPM."""

import math
import re

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from foveate.errors import TruncatedImage
from foveate.images.geometry import Size
from foveate.images.readers.base import Loaded, Reader

# Clients send an array of pixels this way, so it must cost no more than a copy.
_BARE_8_BITS = re.compile(rb"P([56])\s([1-9]\d{0,5})\s([1-9]\d{0,5})\s255\s")


class NetpbmReader(Reader):
    """Leaves samples that are written as text, or have a maximum other than 255, to OpenCV."""

    _plugin = PpmImageFile

    def __init__(self, data: bytes) -> None:
        if size := stated_size(data):
            self._data, self.size, self.profile = data, size, None
        else:
            super().__init__(data)

    def load(self) -> Loaded:
        if bare := _BARE_8_BITS.match(self._data):
            return self._load_bytes(bare.end(), channels=3 if bare[1] == b"6" else 1)
        codec, _, start, arguments = self._image.tile[0]
        if codec == "raw" and self._image.mode == "1":
            self._check_raw_rows(start, stride=math.ceil(self.size[0] / 8))
            return super().load()
        if codec == "raw" and self._image.mode != "I":
            return self._load_bytes(start, channels=len(self._image.mode))
        maximum = arguments[-1] if isinstance(arguments, tuple) else 1
        if codec == "raw":
            maximum = 65535
        data = self._data
        if codec == "ppm_plain":
            # OpenCV wants white space after the last number, and scales 8-bit text itself.
            data, maximum = data + b"\n", max(maximum, 255)
        samples = self._samples_by_opencv(data)
        # Programs write 65,535 for any 16-bit array, so it says nothing of the bits in use.
        samples.stated_white = maximum if maximum < 65535 else None
        return Loaded(samples, self.size, 1)

    def _load_bytes(self, start: int, channels: int) -> Loaded:
        width, height = self.size
        if start + height * width * channels > len(self._data):
            raise TruncatedImage("The PPM file is cut off.")
        self._check_raw_rows(start, stride=width * channels)
        shape = (height, width, channels) if channels > 1 else (height, width)
        return self._finish(np.ndarray(shape, np.uint8, self._data, start), "RGB")

    def _orientation(self) -> int:
        return 1


def stated_size(data: bytes) -> Size | None:
    """Returns the size of an 8-bit binary picture whose header has no comment."""
    bare = _BARE_8_BITS.match(data)
    return (int(bare[2]), int(bare[3])) if bare else None
