"""Decodes any supported picture on the CPU, to what a viewer shows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from PIL import Image

from foveate.errors import CorruptImage
from foveate.images import as_text, faults, limits, tones
from foveate.images.geometry import Size, upright_size
from foveate.images.readers.base import Reader, shrink_factor
from foveate.images.readers.bmp import BmpReader
from foveate.images.readers.gif import GifReader
from foveate.images.readers.heif import AvifReader, HeicReader
from foveate.images.readers.jpeg import JpegReader
from foveate.images.readers.netpbm import NetpbmReader
from foveate.images.readers.png import PngReader
from foveate.images.readers.webp import WebpReader

_BAND_PIXELS = 1 << 21
_READERS: dict[str, type[Reader]] = {
    "AVIF": AvifReader,
    "BMP": BmpReader,
    "GIF": GifReader,
    "HEIF": HeicReader,
    "JPEG": JpegReader,
    "PNG": PngReader,
    "PPM": NetpbmReader,
    "WEBP": WebpReader,
}


class Decoded(NamedTuple):
    bgr: bytes
    width: int
    height: int
    orientation: int
    """Still to be applied."""
    full_size: Size
    """Upright, and before any shrinking."""


def read_size(data: bytes, format: str) -> Size:
    """From the header alone."""
    return _open(data, format).size


def read_rgb_profile(data: bytes, format: str) -> bytes | None:
    profile = _open(data, format).profile
    return profile if isinstance(profile, bytes) and profile[16:20] == b"RGB " else None


def decode(data: bytes, format: str) -> Decoded:
    """The first frame as 8-bit BGR on white, shrunk to `MAX_PIXELS` if it has more."""
    reader = _open(data, format)
    with faults.explained(data, format, math.prod(reader.size)):
        image, size, orientation = reader.load()
        del reader  # its buffers can be as large as the picture
        factor = shrink_factor(image.size)
        bgr = b"".join(_to_bgr(band, factor) for band in _bands(image, factor))
    width, height = (math.ceil(side / factor) for side in image.size)
    return Decoded(bgr, width, height, orientation, upright_size(*size, orientation))


def _bands(image: Image.Image, factor: int) -> Iterator[Image.Image]:
    """Some steps copy their input while they hold Python's lock, so each gets a part at a time."""
    rows = factor * max(1, _BAND_PIXELS // (image.width * factor))
    if rows >= image.height:
        yield image
        return
    for top in range(0, image.height, rows):
        yield image.crop((0, top, image.width, min(top + rows, image.height)))


def _to_bgr(image: Image.Image, factor: int) -> bytes:
    image = tones.on_white(tones.scale_deep_grey(image))
    if factor > 1:
        image = image.reduce(factor)
    return (image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "BGR")


def _open(data: bytes, format: str) -> Reader:
    with faults.explained(data, format):
        if as_text.became_text(data):
            raise CorruptImage(as_text.MESSAGE)
        reader = _reader_for(format)(data, format)
    limits.check_sides(reader.size)
    return reader


def _reader_for(format: str) -> type[Reader]:
    if format == "TIFF":
        from foveate.images.readers.tiff import TiffReader  # slow to import, and seldom needed

        return TiffReader
    return _READERS.get(format, Reader)
