"""Holds the class that every format's reader extends, and the steps that they share."""

import math
import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar, Literal, NamedTuple

import cv2
import numpy as np

# Pillow would import ImageCms on first use, and with no file descriptor left blame the picture.
from PIL import Image, ImageCms, UnidentifiedImageError  # noqa: F401
from PIL.ImageFile import ImageFile

from foveate.errors import CorruptImage
from foveate.images import exif, hdr
from foveate.images.geometry import Box, Size
from foveate.images.limits import MeteredFile
from foveate.images.records import MAX_PIXELS, Pixels
from foveate.images.tones import Samples, to_8_bits

_MAX_PADDING = 4
_TO_BGR = {"RGB": cv2.COLOR_RGBA2BGR, "BGR": cv2.COLOR_BGRA2BGR}  # each takes 3 or 4 channels


class Loaded(NamedTuple):
    image: Image.Image | Samples | Pixels
    """Bare pixels are BGR that needs no further work, so never more than `MAX_PIXELS`."""
    size: Size
    """This is the stored size, before any shrinking."""
    orientation: int
    """The caller must still apply this EXIF orientation."""


class Reader:
    """Reads a picture's header when it is made, and its first frame on `load`, with Pillow."""

    size: Size
    profile: object
    boxes: Sequence[Box] = ()
    """If there are any, `load` may leave out the rest of the upright picture."""
    _plugin: ClassVar[type[ImageFile]]
    """Pillow's class is called directly, since `Image.open` applies the host program's settings."""
    _coding = hdr.UNSTATED

    def __init__(self, data: bytes) -> None:
        self._data = data
        try:
            self._image = self._plugin(MeteredFile(data))
        except SyntaxError as error:  # a plugin's word for a header that it can't read
            raise UnidentifiedImageError(error) from error
        self.size, self.profile = self._image.size, self._image.info.get("icc_profile")
        if self._coding.is_hdr:
            self.profile = None  # the pixels become sRGB

    def draft(self) -> None:
        """Lets `load` shrink the picture towards `MAX_PIXELS`, if that saves work."""

    def load(self) -> Loaded:
        image = self._load_by_pillow()
        if image.mode == "I;16":  # deep grey, which Pillow would clip to 8 bits and not scale
            return self._finish(to_8_bits(np.asarray(image), 65535), "RGB")
        return Loaded(image, image.size, self._orientation())

    def _load_by_pillow(self) -> ImageFile:
        """Refuses a file that ends early, even if the host program set LOAD_TRUNCATED_IMAGES."""
        image = self._image
        plugins_read = getattr(image, "load_read", None)

        def read(size: int) -> bytes:
            assert image.fp
            with suppress(IndexError, struct.error):  # as from half a PNG chunk's header
                if data := plugins_read(size) if plugins_read else image.fp.read(size):
                    return data
            raise EOFError("it is truncated")

        vars(image)["load_read"] = read
        try:
            image.load()
        finally:
            del vars(image)["load_read"]  # or a cycle would keep the picture in memory
        return image

    def _orientation(self) -> int:
        info = self._image.info
        block = info.get("exif")
        return exif.orientation(block if isinstance(block, bytes) else b"", [info.get("xmp", b"")])

    @property
    def _is_huge(self) -> bool:
        """Whether to avoid Pillow's plugins, which hold Python's lock for 3 ms a megapixel."""
        return math.prod(self.size) > MAX_PIXELS

    def _check_raw_rows(self, start: int, stride: int) -> None:
        """Refuses uncompressed rows that a client re-encoded as text, which decode as noise."""
        length, stored = stride * self.size[1], memoryview(self._data)[start:]
        if len(stored) > length + _MAX_PADDING:
            with suppress(UnicodeDecodeError):
                if not str(stored, "utf-8").isascii():
                    raise CorruptImage("This picture was turned into text. Send it as binary.")

    def _finish(self, pixels: Pixels, order: Literal["RGB", "BGR"]) -> Loaded:
        """Returns a decoder's 8-bit pixels as BGR, or as an image if they need further work."""
        image: Image.Image | Pixels
        channels = np.atleast_3d(pixels).shape[2]
        if self._is_huge or channels == 2 or (channels == 4 and pixels[..., 3].min() < 255):
            image = as_image(pixels, order)
        elif (channels, order) == (3, "BGR"):
            image = pixels
        else:
            code = _TO_BGR[order] if channels > 1 else cv2.COLOR_GRAY2BGR
            image = np.asarray(cv2.cvtColor(pixels, code), np.uint8)
        return Loaded(image, self.size, self._orientation())

    def _samples_by_opencv(self, data: bytes) -> Samples:
        samples = Samples.of(decode_by_opencv(data, self.size))
        samples.colours = samples.colours[..., ::-1]
        return samples


def decode_by_opencv(data: bytes, size: Size) -> np.ndarray:
    """Returns grey, BGR or BGRA samples at their stored depth. `size` is what the header gave."""
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None or samples.shape[1::-1] != size:
        raise ValueError("some of its pixels are missing or invalid")
    return samples


def as_image(pixels: np.ndarray, order: Literal["RGB", "BGR"]) -> Image.Image:
    """Wraps pixels as Pillow's image. Colour gets four channels, which Pillow need not copy."""
    channels = np.atleast_3d(pixels).shape[2]
    if channels >= 3 and (channels, order) != (4, "RGB"):
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA if order == "BGR" else cv2.COLOR_RGB2RGBA)
    return Image.fromarray(pixels)


def shrink_factor(size: Size) -> int:
    """Returns the least whole factor that brings a picture within `MAX_PIXELS`."""
    factor = 1
    while math.ceil(size[0] / factor) * math.ceil(size[1] / factor) > MAX_PIXELS:
        factor += 1
    return factor
