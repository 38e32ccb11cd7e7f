from contextlib import suppress

import cv2
import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveate.errors import ImageTooLarge, RequestError, TruncatedImage, UnsupportedMedia
from foveate.images import formats
from foveate.images.decode import read_size
from foveate.images.jpeg import has_flat_area, read_frame
from tests.support.decoded import shown
from tests.support.pictures import JPEG, card, encoded, texture, turned, with_segment

WITH_THUMBNAIL = with_segment(JPEG, 0xE1, b"Exif\0\0" + encoded(card((8, 8))))


@given(st.tuples(st.integers(1, 300), st.integers(1, 300)), st.integers(1, 8))
def test_size_and_orientation(size, orientation):
    stored = size[::-1] if orientation > 4 else size
    assert read_frame(turned(card(size), orientation))[:3] == (*stored, orientation)


@given(st.sampled_from("<>"), st.sets(st.integers(1, 400), max_size=9), st.integers(0, 9))
def test_orientation_among_other_tags(byte_order, others, orientation):
    exif = Image.Exif()
    exif.endian = byte_order
    exif.update(
        {tag * 2 + 40_001: "text" for tag in others} | {0x010F: "Maker", 0x0112: orientation}
    )
    data = encoded(card((8, 8)), exif=exif.tobytes())
    assert read_frame(data).orientation == (orientation if 1 <= orientation <= 8 else 1)


def test_a_file_with_no_end_marker_is_left_to_a_front_end():
    assert read_frame(WITH_THUMBNAIL[:-2]) == (192, 128, 1, "", False)


def test_orientation_in_xmp_alone():
    assert read_frame(encoded(card(), xmp=b'<x tiff:Orientation="6"/>')).orientation == 6


@pytest.mark.parametrize(
    "data",
    [
        encoded(card(), keep_rgb=True),
        encoded(card().convert("CMYK")),
        JPEG.replace(b"\xff\xc0", b"junk\xff\xc0"),
    ],
    ids=["RGB-coded", "CMYK", "stray bytes"],
)
def test_what_a_workers_decoder_must_not_see(data):
    assert read_frame(data).sampling == ""


@pytest.mark.parametrize(
    ("written", "sampling"),
    [
        ("444", "4:4:4"),
        ("422", "4:2:2"),
        ("420", "4:2:0"),
        ("440", "4:4:0"),
        ("411", ""),
    ],
)
@pytest.mark.parametrize("progressive", [False, True])
def test_samplings(written, sampling, progressive):
    factors = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{written}")
    options = [
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        factors,
        cv2.IMWRITE_JPEG_PROGRESSIVE,
        +progressive,
    ]
    _, data = cv2.imencode(".jpg", np.asarray(card()), options)
    assert read_frame(data.tobytes()) == (192, 128, 1, sampling, progressive)


def test_grey():
    assert read_frame(encoded(card().convert("L"))).sampling == "grey"


@given(st.integers(3, len(WITH_THUMBNAIL) - 1))
def test_every_cut_is_noticed(length):
    with suppress(TruncatedImage):
        assert read_frame(WITH_THUMBNAIL[:length]).sampling == ""


@pytest.mark.parametrize("colour", ["white", "black", "teal"])
@pytest.mark.parametrize("optimize", [False, True])
def test_a_product_on_a_plain_ground_has_a_flat_area_and_a_photo_has_none(colour, optimize):
    photo, shot = Image.fromarray(texture(1500, 1000)), Image.new("RGB", (4000, 3000), colour)
    shot.paste(photo, (1250, 1800))
    assert has_flat_area([encoded(shot, optimize=optimize)])
    padded = with_segment(encoded(photo, optimize=optimize), 0xE4, bytes(60_000))
    assert not has_flat_area([padded])


@given(st.dictionaries(st.integers(3, 700), st.integers(0, 255), max_size=6))
def test_a_damaged_header_is_refused_or_has_the_size_that_a_decoder_finds(damage):
    data = bytes(damage.get(position, byte) for position, byte in enumerate(JPEG))
    with suppress(RequestError):
        assert read_frame(data)[:2] == read_size(data, "JPEG")


@given(st.sampled_from([b"", b"\xff\xd8\xff", b"BM", b"GIF89a", b"II*\0"]), st.binary())
def test_arbitrary_bytes_raise_only_request_errors(start, rest):
    with suppress(RequestError):
        format = formats.identify(start + rest)
        size = read_frame(start + rest)[:2] if format == "JPEG" else read_size(start + rest, format)
        assert min(size) > 0


@pytest.mark.parametrize(
    ("marker", "payload"), [(0xE0, b"JFIF\0"), (0xEE, b"Adobe"), (0xE2, b"ICC_PROFILE\0")]
)
def test_a_segment_that_is_too_short_to_say_anything_is_passed_over(marker, payload):
    np.testing.assert_array_equal(shown(with_segment(JPEG, marker, payload)), shown(JPEG))


FRAME = JPEG.index(b"\xff\xc0")
LOSSLESS = bytes(imagecodecs.jpeg8_encode(np.asarray(card()), lossless=True))
NOT_READ = {
    "lossless JPEG in YCbCr": JPEG[:20] + LOSSLESS[4 + int.from_bytes(LOSSLESS[4:6]) :],
    "DNL": JPEG[: FRAME + 5] + bytes(2) + JPEG[FRAME + 7 : -2] + b"\xff\xdc\0\4\0\x80\xff\xd9",
    "fractional": JPEG[: FRAME + 11] + b"\x31\0\2\x21" + JPEG[FRAME + 15 :],
}


@pytest.mark.parametrize("kind", NOT_READ)
def test_a_kind_that_is_not_read_is_named_and_not_called_damaged(kind):
    with pytest.raises(UnsupportedMedia, match=kind):
        shown(NOT_READ[kind])


def test_a_lossless_jpeg_in_rgb_is_read():
    np.testing.assert_array_equal(shown(LOSSLESS), card())


def test_a_header_of_too_many_segments_is_past_a_limit_and_not_damaged():
    with pytest.raises(ImageTooLarge, match="4,096 segments"):
        shown(JPEG[:2] + b"\xff\xfe\0\2" * 4096 + JPEG[2:])
