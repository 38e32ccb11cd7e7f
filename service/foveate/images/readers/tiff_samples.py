"""Makes a picture of a TIFF page's bare samples."""

import math

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from foveate.errors import TruncatedImage, UnsupportedMedia
from foveate.images.readers import webp
from foveate.images.records import Pixels
from foveate.images.tones import Samples, passes, to_8_bits

# Not those, such as JPEG, in which each tile declares a size of its own that nothing has checked.
_COMPRESSIONS = {
    COMPRESSION[name] for name in ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "ZSTD")
} | {COMPRESSION.LZMA, COMPRESSION.WEBP}
# imagecodecs loads each library on first use, and gives it up for good if no descriptor is free.
for codec in ("lzw", "deflate", "zlib", "zstd", "lzma", "webp"):
    getattr(imagecodecs, f"{codec}_decode")
_MODES: dict[int, str] = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.PALETTE: "P",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def has_8_bit_palette(page: TiffPage) -> bool:
    """Whether the palette has 8-bit colours, as some programs write in place of 16-bit ones."""
    is_indexed = page.photometric == PHOTOMETRIC.PALETTE
    return bool(is_indexed and page.colormap is not None and page.colormap.max() < 256)


def can_read(page: TiffPage) -> bool:
    return (
        page.compression in _COMPRESSIONS
        and page.photometric in _MODES
        and page.samplesperpixel >= len(_MODES[page.photometric])
        and page.dtype is not None
        and page.dtype.kind in "buif"
        and isinstance(page.bitspersample, int)
    )


def read(page: TiffPage) -> Samples:
    if not can_read(page):
        raise UnsupportedMedia(
            f"This kind of TIFF is not supported: {page.samplesperpixel} {page.dtype} samples, "
            f"{_name(page.photometric)} colour, {_name(page.compression)} compression, "
            f"{_name(page.planarconfig)} planar configuration. "
            "Save it as 8-bit RGB."
        )
    check_whole(page)
    if page.compression == COMPRESSION.WEBP:
        _check_webp_sizes(page)
    # The axes are plane, depth, row, column and sample. Either the first or the last has length 1.
    stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(stored, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    mode = _MODES[page.photometric]
    colours, extras = samples[..., : len(mode)], samples[..., len(mode) :]
    if mode == "P":
        picture = Samples(_look_up_colours(page, colours[..., 0]), "RGB", 255)
    else:
        inverted = page.photometric == PHOTOMETRIC.MINISWHITE
        picture = Samples(colours, mode, _stated_white(page, colours), inverted=inverted)
    if extras.size and mode != "CMYK" and page.extrasamples and page.extrasamples[0] in _ALPHAS:
        picture.opacity = extras[..., 0]
        picture.premultiplied = page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA
    return picture


def check_whole(page: TiffPage) -> None:
    pieces = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(map(sum, pieces)) > page.parent.filehandle.size:
        raise TruncatedImage("The TIFF file is cut off.")
    # tifffile would fill them with black, which is right only where a sparse file has no offset.
    if len(pieces) < math.prod(page.chunked) or any(start and not size for start, size in pieces):
        raise ValueError("some of its strips or tiles are missing")


def _check_webp_sizes(page: TiffPage) -> None:
    """Refuses a strip or tile whose WebP header declares more pixels than the tags do."""
    file = page.parent.filehandle
    most = page.tilewidth * page.tilelength or page.imagewidth * page.rowsperstrip
    for start in filter(None, page.dataoffsets):
        file.seek(start)
        size = webp.stated_size(file.read(webp.HEAD_BYTES))
        if size is None or math.prod(size) > most:
            raise ValueError("a strip or tile is not a WebP picture of the right size")


def _stated_white(page: TiffPage, colours: np.ndarray) -> int | None:
    if colours.dtype == "uint16" and "MaxSampleValue" in page.tags:
        stated = int(np.max(page.tags["MaxSampleValue"].value))
        if 0 < stated < 1 << page.bitspersample and not passes(colours, stated):
            return stated
    if colours.dtype.kind in "bu" and page.bitspersample < 16:
        return (1 << page.bitspersample) - 1
    return None


def _look_up_colours(page: TiffPage, indices: np.ndarray) -> Pixels:
    if page.colormap is None:
        raise ValueError("it has no palette")
    palette = to_8_bits(page.colormap.T, 255 if has_8_bit_palette(page) else 65535)
    colours: Pixels = palette[indices.view(f"u{indices.itemsize}")]
    return colours


def _name(value: int) -> str:
    return getattr(value, "name", str(value))
