"""Wherever a quicker library stands in for Pillow, it gives Pillow's pixels.

test_bmp.py does the same for run-length coding.
"""

import io

import numpy as np
import png
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveate.images.readers import tiff
from foveate.images.readers.base import Reader
from tests.support import odd_pictures as odd
from tests.support.decoded import shown
from tests.support.pictures import assert_close, encoded

sizes = st.tuples(st.integers(1, 70), st.integers(1, 40))
seeds = st.integers(0, 1000)


def noise(size, seed, channels, white=255):
    samples = np.random.default_rng(seed).integers(0, white + 1, (*size[::-1], channels))
    samples[0, 0] = white
    return samples.astype(np.min_scalar_type(white))


@st.composite
def pictures(draw, *modes):
    size, mode = draw(sizes), draw(st.sampled_from(modes))
    return Image.frombytes(mode, size, noise(size, draw(seeds), len(mode)).tobytes())


def assert_as_pillow(data, levels=0):
    layer = Image.open(io.BytesIO(data)).convert("RGBA")
    paper = Image.new("RGB", layer.size, "white")
    paper.paste(layer, mask=layer)
    assert_close(shown(data), np.asarray(paper), levels)


@given(pictures("L", "RGB", "CMYK"), st.integers(1, 100), st.integers(0, 2), st.booleans())
def test_jpeg_by_simplejpeg(picture, quality, subsampling, progressive):
    assert_as_pillow(
        encoded(picture, quality=quality, subsampling=subsampling, progressive=progressive)
    )


def png_of(samples, **options):
    writer = png.Writer(*samples.shape[1::-1], **options)
    writer.write(file := io.BytesIO(), samples.reshape(len(samples), -1).tolist())
    return file.getvalue()


@given(sizes, seeds, st.sampled_from([1, 2, 4, 8]), st.booleans(), st.booleans())
def test_grey_and_indexed_png_by_libspng(size, seed, depth, is_indexed, interlace):
    palette = noise((2**depth, 1), seed, 3)[0].tolist()
    kind = {"palette": palette} if is_indexed else {"greyscale": True}
    samples = noise(size, seed, 1, 2**depth - 1)
    assert_as_pillow(png_of(samples, bitdepth=depth, interlace=interlace, **kind))


@given(pictures("LA", "RGB", "RGBA"), st.integers(0, 9))
def test_filtered_png_by_libspng(picture, level):
    assert_as_pillow(encoded(picture, "PNG", compress_level=level))


@given(sizes, seeds, st.integers(2, 4), st.booleans())
def test_16_bit_png_by_opencv(size, seed, channels, interlace):
    """Pillow keeps each sample's high byte, where we round."""
    kind = {"greyscale": channels == 2, "alpha": channels != 3}
    samples = noise(size, seed, channels, 65535)
    assert_as_pillow(png_of(samples, bitdepth=16, interlace=interlace, **kind), levels=2)


@given(pictures("RGB", "RGBA"), st.integers(0, 100), st.booleans())
def test_webp_by_imagecodecs(picture, quality, lossless):
    assert_as_pillow(encoded(picture, "WEBP", quality=quality, lossless=lossless, method=0))


@given(pictures("RGB", "RGBA"), st.sampled_from(["WEBP", "AVIF", "HEIF"]))
def test_the_libraries_that_take_a_huge_picture(picture, format):
    frames = {"save_all": True, "append_images": [picture.rotate(180)]}
    options = {
        "WEBP": frames,
        "AVIF": {"speed": 10},
        "HEIF": {"enc_params": {"preset": "ultrafast"}},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reader, "_is_huge", True)
        assert_as_pillow(encoded(picture, format, **options[format]), levels=1)


@given(
    sizes,
    seeds,
    st.sampled_from([2, 3, 5, 6]),
    st.just(255) | st.integers(1, 255),
    st.sampled_from([" ", "\n", "\r\n", "\n# a remark\n"]),
)
def test_netpbm_by_numpy_and_opencv(size, seed, kind, white, gap):
    samples = noise(size, seed, 1 if kind in (2, 5) else 3, white)
    body = samples.tobytes() if kind > 4 else gap.join(map(str, samples.flat)).encode()
    header = gap.join(map(str, [f"P{kind}", *size, white]))
    assert_as_pillow(f"{header}\n".encode() + body, levels=white != 255)


@given(sizes, seeds, st.sampled_from(["", " ", "\n"]))
def test_plain_pbm_by_opencv(size, seed, gap):
    body = gap.join(map(str, noise(size, seed, 1, white=1).flat))
    assert_as_pillow(f"P1 {size[0]} {size[1]}\n{body}".encode())


@given(
    pictures("L", "LA", "RGB", "RGBA", "CMYK"),
    st.sampled_from([None, "lzw", "zlib", "packbits"]),
    st.sampled_from([{}, {"tile": (16, 32)}, {"rowsperstrip": 3}]),
)
def test_tiff_by_tifffile(picture, compression, layout):
    if picture.mode == "CMYK":
        layout = layout | {"photometric": "separated"}
    elif "A" in picture.mode:
        layout = layout | {"extrasamples": ["unassalpha"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiff, "_suits_pillow", lambda page: False)
        assert_as_pillow(odd.tiff(np.asarray(picture), compression=compression, **layout))
