"""The quick decoders for JPEG, PNG and WebP give Pillow's pixels, and its verdicts."""

import io
import struct
import zlib
from contextlib import suppress

import numpy as np
import png
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile

from foveate.errors import CorruptImage, RequestError, TruncatedImage
from foveate.images.decode import decode, glance_at_size
from foveate.images.formats import identify
from tests.support import odd_pictures as odd
from tests.support.decoded import shown
from tests.support.pictures import encoded, texture

NOISE = Image.fromarray(texture(67, 45))
VEILED = Image.merge("RGBA", [*NOISE.split(), NOISE.convert("L")])
FILES = {
    **{
        f"progressive JPEG {sampling}": encoded(NOISE, progressive=True, subsampling=sampling)
        for sampling in ("4:4:4", "4:2:2", "4:2:0")
    },
    "baseline JPEG": encoded(NOISE),
    "grey JPEG": encoded(NOISE.convert("L"), progressive=True),
    "RGB-coded JPEG": encoded(NOISE, keep_rgb=True),
    "JPEG with stray bytes": encoded(NOISE, progressive=True)[:-2] + b"stray bytes\xff\xd9",
    **{
        f"{mode} PNG": encoded(NOISE.convert(mode), "PNG")
        for mode in ("1", "L", "P", "RGB", "RGBA")
    },
    "transparent PNG": encoded(VEILED, "PNG"),
    "PNG with no end": encoded(NOISE, "PNG")[:-12],
    "lossy WebP": encoded(NOISE, "WEBP"),
    "lossless WebP": encoded(NOISE, "WEBP", lossless=True),
    "transparent WebP": encoded(VEILED, "WEBP"),
    "WebP of one pixel": encoded(Image.new("RGB", (1, 1)), "WEBP", lossless=True),
}
SIZED_AT_A_GLANCE = [data for kind, data in FILES.items() if "JPEG" not in kind]


@pytest.mark.parametrize("kind", FILES)
def test_pixels_equal_pillows(kind):
    layer = Image.open(io.BytesIO(FILES[kind])).convert("RGBA")
    paper = Image.new("RGB", layer.size, "white")
    paper.paste(layer, mask=layer)
    np.testing.assert_array_equal(shown(FILES[kind]), paper)


@pytest.mark.parametrize(
    "kind", ["progressive JPEG 4:2:0", "baseline JPEG", "RGB PNG", "lossy WebP"]
)
def test_half_a_file_is_cut_off(kind):
    with pytest.raises(TruncatedImage):
        shown(FILES[kind][: len(FILES[kind]) // 2])


@given(
    st.sampled_from(SIZED_AT_A_GLANCE),
    st.dictionaries(st.integers(16, 33), st.integers(0, 255), max_size=2),
)
def test_the_size_that_the_limits_see_is_the_size_that_is_decoded(whole, damage):
    data = bytes(damage.get(position, byte) for position, byte in enumerate(whole))
    size = glance_at_size(data, identify(data))
    if max(size) < 2000:
        with suppress(*[RequestError] if damage else []):
            assert decode(data, identify(data)).full_size == size


def test_a_second_header_does_not_enlarge_a_png():
    data = odd.png_with(odd.png_chunk(b"IHDR", struct.pack(">II5B", 9000, 9000, 8, 2, 0, 0, 0)))
    assert decode(data, "PNG").full_size == glance_at_size(data, "PNG") == (192, 128)


def png_of(pixels, **options):
    file = io.BytesIO()
    png.Writer(*pixels.shape[1::-1], **options).write(
        file, pixels.reshape(len(pixels), -1).tolist()
    )
    return file.getvalue()


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (5, 9), (8, 200), (67, 45)])
def test_a_plain_png_needs_no_slower_decoder(monkeypatch, size, interlace):
    monkeypatch.setattr(ImageFile.ImageFile, "load", None)
    bits = np.random.default_rng(0).integers(0, 2, size[::-1])
    palette = [(1, 2, 3), (250, 251, 252)]
    data = png_of(bits, palette=palette, bitdepth=1, interlace=interlace, chunk_limit=8)
    np.testing.assert_array_equal(shown(data), np.array(palette)[bits])


EXIF = b"II*\0" + struct.pack("<IHHHIHxxI", 8, 1, 0x0112, 3, 1, 6, 0)
TURNS = {
    b"eXIf": EXIF,
    b"tEXt": b"Raw profile type exif\0\nexif\n26\n" + EXIF.hex().encode(),
    b"iTXt": b'XML:com.adobe.xmp\0\0\0\0\0<a tiff:Orientation="6"/>',
}


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("kind", TURNS)
def test_a_png_is_turned_by_metadata_that_follows_its_pixels(kind, depth):
    levels = np.asarray(NOISE).astype(int) * (2**depth - 1) // 255
    data = png_of(levels, greyscale=False, bitdepth=depth)
    data = data[:-12] + odd.png_chunk(kind, TURNS[kind]) + data[-12:]
    np.testing.assert_array_equal(shown(data), np.rot90(NOISE, -1))


def test_transparency_that_follows_the_pixels_counts():
    data = encoded(Image.new("RGB", (9, 9), (1, 2, 3)), "PNG")
    data = data[:-12] + odd.png_chunk(b"tRNS", struct.pack(">3H", 1, 2, 3)) + data[-12:]
    assert shown(data).min() == 255


@pytest.mark.parametrize("depth", [2, 4, 8])
def test_each_colour_of_a_palette_has_its_own_opacity(depth):
    palette = [(0, 0, 255, opacity) for opacity in (0, 85, 255)]
    data = png_of(np.array([[0, 1, 2]]), palette=palette, bitdepth=depth)
    assert shown(data).tolist() == [[[255, 255, 255], [170, 170, 255], [0, 0, 255]]]


def test_a_deep_pngs_own_text_stays_out_of_the_log(capfd):
    data = png_of(np.full((4, 4), 65535), greyscale=True, bitdepth=16)
    profile = odd.png_chunk(b"iCCP", b"a\nERROR forged\0\0" + zlib.compress(NOISE.tobytes()))
    assert shown(data[:33] + profile + data[33:]).min() == 255
    assert not capfd.readouterr().err


def test_a_webps_metadata_is_not_taken_for_missing_pixels():
    whole = encoded(NOISE, "WEBP", xmp=NOISE.tobytes())
    start, metadata = whole.index(b"VP8 ") + 8, whole[whole.index(b"XMP ") :]
    body = whole[8 : start - 4] + struct.pack("<I", 1500) + whole[start : start + 1500] + metadata
    with pytest.raises(CorruptImage):
        shown(b"RIFF" + struct.pack("<I", len(body)) + body)
