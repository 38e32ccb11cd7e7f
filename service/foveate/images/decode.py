"""Decodes any supported picture on the CPU, to what a viewer shows."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from foveate.errors import CorruptImage, RequestError, TruncatedImage, one_line
from foveate.images import jpeg
from foveate.images.geometry import Size, upright_size
from foveate.images.records import MAX_PIXELS

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = None  # the service has its own limit
warnings.filterwarnings("ignore", module=r"PIL\.")  # remarks on uploads' metadata

_CUT_OFF = ("truncated", "end of file", "not enough data")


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
    with _opened(data, format) as image:
        return image.size


def read_rgb_profile(data: bytes, format: str) -> bytes | None:
    with _opened(data, format) as image:
        profile: bytes | None = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) and profile[16:20] == b"RGB " else None


def decode(data: bytes, format: str) -> Decoded:
    """The first frame as 8-bit BGR on white, shrunk to `MAX_PIXELS` if it has more."""
    with _opened(data, format) as image:
        if format == "JPEG":
            size, orientation = image.size, jpeg.read_header(data).orientation
            _load_jpeg(image)
        else:
            _load(image, data)
            # Asked last: loading turns a TIFF upright, and finds EXIF at the end of a PNG.
            size, orientation = image.size, _orientation(image)
        image = _on_white(_to_8_bits(image))
        if (factor := _shrink_factor(image.size)) > 1:
            image = image.reduce(factor)
        bgr = (image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "BGR")
    return Decoded(bgr, *image.size, orientation, upright_size(*size, orientation))


@contextmanager
def _opened(data: bytes, format: str) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(data), formats=[format]) as image:
            yield image
    except RequestError:
        raise
    except UnidentifiedImageError:
        raise CorruptImage(f"The {format} file's header is damaged or cut off.") from None
    except Exception as error:  # Pillow's plugins raise nearly every built-in type
        if any(words in str(error).lower() for words in _CUT_OFF):
            raise TruncatedImage(f"The {format} file is cut off.") from None
        raise CorruptImage(f"The {format} file is damaged: {one_line(error)}") from None


def _shrink_factor(size: Size) -> int:
    factor = 1
    while math.ceil(size[0] / factor) * math.ceil(size[1] / factor) > MAX_PIXELS:
        factor += 1
    return factor


def _load_jpeg(image: Image.Image) -> None:
    # libjpeg shrinks by 2, 4 or 8 as it decodes, so the full picture never exists.
    if (factor := _shrink_factor(image.size)) > 1:
        factor = 1 << (factor - 1).bit_length()
        image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
    image.load()


def _load(image: Image.Image, data: bytes) -> None:
    if image.format == "PNG" and "transparency" in image.info:
        # Pillow scales a PNG's samples to 8 bits, but not the value that stands for transparent.
        depth, key = data[24], image.info["transparency"]
        if image.mode == "L" and key < 2**depth:
            image.info["transparency"] = key * 255 // (2**depth - 1)
        elif image.mode == "RGB" and depth == 16:
            image.info["transparency"] = tuple(sample >> 8 for sample in key)
    image.load()


def _orientation(image: Image.Image) -> int:
    try:
        return jpeg.valid_orientation(image.getexif().get(ExifTags.Base.Orientation))
    except Exception:  # a viewer shows the picture whatever is wrong with its metadata
        return 1


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scales deep grey, which `convert` would clip to white."""
    if image.mode[0] not in "IF":
        return image
    samples = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    if image.mode == "F":
        white = 1.0 if np.nanmax(samples) <= 1 else 255.0
    else:
        white = 4095.0 if tags.get(ExifTags.Base.BitsPerSample) == (12,) else 65535.0
    scaled = np.nan_to_num(samples * np.float32(255 / white), copy=False)
    grey = scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # zero is white
        grey = 255 - grey
    if "transparency" in image.info:
        grey[samples == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode in ("RGB", "L") else image.convert("RGB")
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    paper = Image.new("RGB", image.size, "white")
    paper.paste(layer, mask=layer)
    return paper
