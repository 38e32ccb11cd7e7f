"""Decodes any supported picture on the CPU, to what a viewer shows."""

import math
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from foveate.images import faults, limits, tones
from foveate.images.geometry import Box, Size, upright_size
from foveate.images.readers import netpbm, png, webp
from foveate.images.readers.base import Reader, shrink_factor
from foveate.images.readers.bmp import BmpReader
from foveate.images.readers.gif import GifReader
from foveate.images.readers.heif import AvifReader, HeicReader
from foveate.images.readers.jpeg import JpegReader
from foveate.images.readers.jxl import JxlReader
from foveate.images.readers.tiff import TiffReader
from foveate.images.records import Pixels

_BAND_PIXELS = 1 << 21
_READERS: dict[str, type[Reader]] = {
    "AVIF": AvifReader,
    "BMP": BmpReader,
    "GIF": GifReader,
    "HEIF": HeicReader,
    "JPEG": JpegReader,
    "JXL": JxlReader,
    "PNG": png.PngReader,
    "PPM": netpbm.NetpbmReader,
    "TIFF": TiffReader,
    "WEBP": webp.WebpReader,
}
_STATED_SIZES = {"PNG": png.stated_size, "PPM": netpbm.stated_size, "WEBP": webp.stated_size}


class Decoded(NamedTuple):
    bgr: bytes | memoryview
    width: int
    height: int
    orientation: int
    """The caller must still apply this EXIF orientation."""
    full_size: Size
    """This is the size of the upright picture before any shrinking."""
    box: Box | None = None
    """This says which part of the upright picture was cut out, if any."""


def glance_at_size(data: bytes, format: str) -> Size | None:
    """Returns the size if the file's first bytes give it. An event loop has time for this."""
    return _STATED_SIZES[format](data) if format in _STATED_SIZES else None


def read_size(data: bytes, format: str) -> Size:
    """Reads the size from the header, and decodes no pixel."""
    return _open(data, format).size


def read_rgb_profile(data: bytes, format: str) -> bytes | None:
    profile = _open(data, format).profile
    return profile if isinstance(profile, bytes) and profile[16:20] == b"RGB " else None


def decode(data: bytes, format: str, bits: int | None = None) -> Decoded:
    """Returns the first frame as 8-bit BGR on white, shrunk to `MAX_PIXELS` if it has more.

    `bits` says how many bits of a deep sample are used, whatever the file says.
    """
    image, size, orientation = _load(data, format, bits)
    with faults.explained(format, math.prod(size)):
        bgr, shrunk = _packed(image)
    return Decoded(bgr, *shrunk, orientation, upright_size(*size, orientation))


def decode_regions(
    data: bytes, format: str, boxes: Sequence[Box], bits: int | None = None
) -> Generator[Decoded, None, None]:
    """Decodes once, and yields each box as `decode` would if the box were a file of its own."""
    image, size, orientation = _load(data, format, bits, boxes)
    shown = upright_size(*size, orientation)
    for box in [each.clipped(shown) for each in boxes]:
        with faults.explained(format, math.prod(box.size)):
            bgr, shrunk = _packed(image, _as_stored(box, size, orientation))
        yield Decoded(bgr, *shrunk, orientation, box.size, box)


def _load(
    data: bytes, format: str, bits: int | None, boxes: Sequence[Box] = ()
) -> tuple[Image.Image | Pixels, Size, int]:
    """Decodes the picture and lets go of the reader, whose buffers can be as large again."""
    reader = _open(data, format)
    with faults.explained(format, math.prod(reader.size)):
        reader.boxes = boxes
        if not boxes:
            reader.draft()
        image, size, orientation = reader.load()
        if isinstance(image, tones.Samples):
            image = image.to_image(bits)
    return image, size, orientation


def _as_stored(box: Box, stored: Size, orientation: int) -> Box:
    """Turns a box of the upright picture into the same box of the stored one."""
    left, top, right, bottom = box
    if orientation >= 5:
        left, top, right, bottom = top, left, bottom, right
    if orientation in (2, 3, 7, 8):
        left, right = stored[0] - right, stored[0] - left
    if orientation in (3, 4, 6, 7):
        top, bottom = stored[1] - bottom, stored[1] - top
    return Box(left, top, right, bottom)


def _packed(image: Image.Image | Pixels, box: Box | None = None) -> tuple[bytes | memoryview, Size]:
    """Returns the picture or a box of it as BGR rows within `MAX_PIXELS`, with their size."""
    if isinstance(image, np.ndarray):
        part = image[box.top : box.bottom, box.left : box.right] if box else image
        return part.ravel().data, (part.shape[1], part.shape[0])
    box = box or Box(0, 0, *image.size)
    factor = shrink_factor(box.size)
    bgr = b"".join(_to_bgr(band, factor) for band in _bands(image, box, factor))
    return bgr, (math.ceil(box.size[0] / factor), math.ceil(box.size[1] / factor))


def _bands(image: Image.Image, box: Box, factor: int) -> Iterator[Image.Image]:
    """Cuts the box into bands, since some of Pillow's steps copy while they hold Python's lock."""
    rows = factor * max(1, _BAND_PIXELS // (box.size[0] * factor))
    for top in range(box.top, box.bottom, rows):
        band = box._replace(top=top, bottom=min(top + rows, box.bottom))
        yield image if band.size == image.size else image.crop(band)


def _to_bgr(image: Image.Image, factor: int) -> bytes:
    image = tones.on_white(image)
    if factor > 1:
        image = image.reduce(factor)
    return (image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "BGR")


def _open(data: bytes, format: str) -> Reader:
    with faults.explained(format):
        reader = _READERS[format](data)
    limits.check_sides(reader.size)
    return reader
