"""Whole TIFFs of the kinds that one library or another misreads."""

import io
import struct

import numpy as np
import pytest
import tifffile

from foveate.errors import CorruptImage, TruncatedImage, UnsupportedMedia
from tests.support import odd_pictures as odd
from tests.support.decoded import shown
from tests.support.pictures import CORNERS, card, encoded, stored_for

RGB = np.asarray(card())
GREY = RGB[..., :1]
ALPHA = np.full_like(GREY, 102)
QUARTERS = np.asarray(card(corners=np.repeat(range(4), 3)))[..., 0]
TILED = {"tile": (80, 80)}
WEBP = {"compression": "webp", "compressionargs": {"lossless": True}}


def assert_shows(data, expected):
    """On average, since lossy coding blurs the lines where the quarters meet."""
    assert np.abs(shown(data) - np.float32(expected)).mean() < 2


def on_white(colours):
    return colours * 0.4 + 255 * 0.6


def renumbered(data, numbers):
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        places = {file.pages.first.tags[old].offset: new for old, new in numbers.items()}
    for place, new in places.items():
        data = data[:place] + struct.pack("<H", new) + data[place + 2 :]
    return data


def ycbcr(image, across, down, **options):
    """Each block of brightness samples is followed by its one Cb and Cr."""
    planes = np.asarray(image.convert("YCbCr"))
    blocks = planes.reshape(image.height // down, down, image.width // across, across, 3)
    blocks = blocks.swapaxes(1, 2).reshape(-1, down * across, 3)
    units = np.hstack([blocks[..., 0], blocks[:, 0, 1:]])
    stored = np.resize(units, planes.shape)  # the tags below make the strip shorter
    data = odd.tiff(stored, photometric="ycbcr", subsampling=(1, 1), **options)
    file = io.BytesIO(odd.with_tags(data, StripByteCounts=units.size))
    with tifffile.TiffFile(file) as opened:
        opened.pages.first.tags["YCbCrSubSampling"].overwrite((across, down))
    return file.getvalue()


@pytest.mark.parametrize("sampling", [(1, 1), (2, 1), (2, 2), (4, 2)], ids=str)
def test_uncompressed_ycbcr(sampling):
    assert_shows(ycbcr(card(), *sampling), RGB)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("options", [{}, TILED, {"compression": "lzw"}], ids=str)
def test_ycbcr_is_turned_once(options, orientation):
    planes = np.asarray(stored_for(card(), orientation).convert("YCbCr"))
    tags = {"subsampling": (1, 1), "extratags": [(0x0112, "H", 1, orientation)]}
    assert_shows(odd.tiff(planes, photometric="ycbcr", **tags, **options), RGB)


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
def test_grey_with_associated_alpha(compression):
    samples = np.uint8(np.dstack([GREY * 0.4, ALPHA]))
    assert_shows(
        odd.tiff(samples, extrasamples=["assocalpha"], compression=compression), on_white(GREY)
    )


@pytest.mark.parametrize("layout", [{}, {"rowsperstrip": 48}, TILED], ids=str)
def test_webp_compression(layout):
    assert_shows(odd.tiff(RGB, **WEBP, **layout), RGB)
    for alpha, expected in [(ALPHA, on_white(RGB)), (ALPHA | 255, RGB)]:
        samples = np.dstack([RGB, alpha])
        assert_shows(odd.tiff(samples, extrasamples=["unassalpha"], **WEBP, **layout), expected)


def test_a_webp_tile_may_not_be_larger_than_its_tags_say():
    data, large = odd.tiff(RGB, **WEBP), encoded(card((2000, 2000)), "WEBP")
    data = odd.with_tags(data + large, StripOffsets=len(data), StripByteCounts=len(large))
    with pytest.raises(CorruptImage, match="right size"):
        shown(data)


@pytest.mark.parametrize("index", [np.uint8, np.uint16])
@pytest.mark.parametrize("scale", [257, 1], ids=["16-bit colours", "8-bit colours"])
def test_palettes(index, scale):
    palette = np.zeros((3, np.iinfo(index).max + 1), np.uint16)
    palette[:, -4:] = CORNERS.T * scale
    indices = index(QUARTERS) + index(palette.shape[1] - 4)
    assert_shows(odd.tiff(indices, photometric="palette", colormap=palette), RGB)


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize("samples", [RGB, np.uint16(RGB) * 257], ids=["8 bits", "16 bits"])
def test_tiles_that_are_listed_as_strips(samples, compression):
    data = odd.tiff(samples, **TILED, compression=compression)
    assert_shows(renumbered(data, {324: 273, 325: 279}), RGB)


def test_the_tiles_that_a_sparse_file_leaves_out_are_black():
    file, tiles = io.BytesIO(), iter([RGB[:, :96], None])
    tifffile.imwrite(file, tiles, shape=RGB.shape, dtype="u1", tile=(128, 96), photometric="rgb")
    assert_shows(file.getvalue(), RGB * (np.arange(192) < 96)[:, None])


@pytest.mark.parametrize(
    "options",
    [{"compression": "lerc"}, {"photometric": "cielab", "planarconfig": "separate"}],
    ids=str,
)
def test_a_kind_that_is_not_read_is_named_and_not_called_damaged(options):
    with pytest.raises(UnsupportedMedia, match=r"LERC|CIELAB"):
        shown(odd.tiff(RGB, **options))


@pytest.mark.parametrize(
    "data",
    [odd.tiff(RGB), ycbcr(card(), 2, 1), odd.tiff(RGB, **WEBP)],
    ids=["RGB", "YCbCr", "WebP"],
)
def test_a_cut_off_file_is_still_refused(data):
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        (start,), (length,) = file.pages.first.dataoffsets, file.pages.first.databytecounts
    with pytest.raises(TruncatedImage):
        shown(data[: start + length // 2])


def test_planes_of_subsampled_ycbcr_are_named_and_not_called_damaged():
    data = odd.tiff(RGB, photometric="ycbcr", subsampling=(1, 1), planarconfig="separate")
    file = io.BytesIO(odd.with_tags(data, StripByteCounts=[GREY.size // n for n in (1, 4, 4)]))
    with tifffile.TiffFile(file) as opened:
        opened.pages.first.tags["YCbCrSubSampling"].overwrite((2, 2))
    with pytest.raises(UnsupportedMedia, match=r"YCBCR.*SEPARATE"):
        shown(file.getvalue())


@pytest.mark.parametrize("samples", [RGB, GREY], ids=["RGB", "grey"])
def test_colours_that_no_tag_names_are_not_guessed(samples):
    with pytest.raises(UnsupportedMedia, match="PhotometricInterpretation"):
        shown(renumbered(odd.tiff(samples), {262: 263}))
