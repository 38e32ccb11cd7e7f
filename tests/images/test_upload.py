"""Where the network cuts an upload changes nothing."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveate.images.jpeg import has_flat_area, read_frame
from foveate.images.upload import Upload
from tests.support.pictures import card, encoded, texture, turned, with_segment

PICTURE = Image.fromarray(np.asarray(card((1200, 900))) // 2 + texture(1200, 900) // 2)
PHOTO = turned(PICTURE, 6)


def with_long_header(jpeg):
    for _ in range(8):
        jpeg = with_segment(jpeg, 0xE4, bytes(60_000))
    return jpeg


FILES = {
    "plain": PHOTO,
    "progressive": encoded(PICTURE, progressive=True),
    "a long header": with_long_header(PHOTO),
    "a trailer": PHOTO + bytes(300_000),
    "cut off, with a thumbnail": with_segment(PHOTO, 0xE1, b"Exif\0\0" + encoded(card()))[:-5000],
}


def cut(data, places):
    return [data[start:end] for start, end in pairwise([0, *sorted(places), len(data)])]


@pytest.mark.parametrize("name", FILES)
@given(shares=st.lists(st.floats(0, 1), max_size=6))
def test_the_chunks_give_the_whole_files_frame(name, shares):
    data = FILES[name]
    upload = Upload(cut(data, [int(share * len(data)) for share in shares]))
    assert upload.jpeg_frame == read_frame(data)
    assert (upload.size, b"".join(upload.chunks)) == (len(data), data)


def test_a_photo_stays_in_its_chunks_and_tiny_ones_make_it_long():
    large, tiny = (Upload(cut(PHOTO, range(size, len(PHOTO), size))) for size in (30_000, 100))
    assert large.jpeg_frame == read_frame(PHOTO)
    assert len(large.chunks) > 1
    assert (large.is_long, tiny.is_long) == (False, True)


@pytest.mark.parametrize("size", [1448, 250_000])
def test_a_flat_area_is_found_in_any_chunk(size):
    shot = Image.new("RGB", (4000, 3000), "white")
    shot.paste(PICTURE.resize((4000, 2000)))
    for data, is_flat in ((encoded(shot), True), (PHOTO, False)):
        assert has_flat_area(Upload(cut(data, range(size, len(data), size))).chunks) == is_flat


@pytest.mark.parametrize("name", FILES)
def test_a_long_body_is_answered_like_the_same_file_in_a_form(server, name):
    gave_up = server.log.count("gave up")
    raw, form = (
        server.classify(FILES[name]),
        server.http.post("/classify", files={"f": FILES[name]}),
    )
    assert raw.status_code == form.status_code
    if "cut off" in name:
        assert raw.json()["detail"] == form.json()["detail"]
    else:
        assert raw.json()["predictions"] == form.json()["predictions"]
        assert server.log.count("gave up") == gave_up  # the front end would hide a bad copy
