from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.errors import RequestError, TruncatedImage
from foveate.images import formats
from foveate.images.decode import read_size
from foveate.images.jpeg import read_header
from tests.support.pictures import JPEG, card, encoded, turned, with_segment

WITH_THUMBNAIL = with_segment(JPEG, 0xE1, b"Exif\0\0" + encoded(card((8, 8))))


@given(st.tuples(st.integers(1, 300), st.integers(1, 300)), st.integers(1, 8))
def test_size_and_orientation(size, orientation):
    stored = size[::-1] if orientation > 4 else size
    assert read_header(turned(card(size), orientation)) == (*stored, orientation, True)


def test_orientation_in_xmp_alone():
    assert read_header(encoded(card(), xmp=b'<x tiff:Orientation="6"/>')).orientation == 6


@pytest.mark.parametrize(
    "data",
    [
        encoded(card(), progressive=True),
        encoded(card(), keep_rgb=True),
        encoded(card().convert("CMYK")),
        JPEG.replace(b"\xff\xc0", b"junk\xff\xc0"),
    ],
    ids=["progressive", "RGB-coded", "CMYK", "stray bytes"],
)
def test_what_the_hardware_must_not_see(data):
    assert not read_header(data).plain


@given(st.integers(3, len(WITH_THUMBNAIL) - 1))
def test_every_cut_is_noticed(length):
    with pytest.raises(TruncatedImage):
        read_header(WITH_THUMBNAIL[:length])


@given(st.dictionaries(st.integers(3, 700), st.integers(0, 255), max_size=6))
def test_a_damaged_header_is_refused_or_has_the_size_that_a_decoder_finds(damage):
    data = bytes(damage.get(position, byte) for position, byte in enumerate(JPEG))
    with suppress(RequestError):
        assert read_header(data)[:2] == read_size(data, "JPEG")


@given(st.sampled_from([b"", b"\xff\xd8\xff", b"BM", b"GIF89a", b"II*\0"]), st.binary())
def test_arbitrary_bytes_raise_only_request_errors(start, rest):
    with suppress(RequestError):
        format = formats.identify(start + rest)
        size = (
            read_header(start + rest)[:2] if format == "JPEG" else read_size(start + rest, format)
        )
        assert min(size) > 0
