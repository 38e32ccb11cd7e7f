"""Every kind of picture gets the service's answer, and a bad one fails alone."""

import io
import os

import numpy as np
import pytest
from PIL import Image

from foveate.errors import BadParameter
from tests.support.columns import seen
from tests.support.pictures import (
    CORNERS,
    GREYS,
    JPEG,
    TWELVE_BITS,
    assert_close,
    card,
    encoded,
    numbered,
    texture,
    turned,
)


def test_each_kind_of_picture(quadrants, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(JPEG)
    rgb = np.asarray(card())
    bgr = rgb[..., ::-1].copy()
    with path.open("rb") as file:
        pictures = [path, str(path), JPEG, bytearray(JPEG), file, io.BytesIO(JPEG), card()]
        pictures += [Image.open(io.BytesIO(turned(card(), 6))), card().convert("RGBA")]
        pictures += [rgb, bgr[..., ::-1], np.asfortranarray(rgb), rgb[::2, ::2]]
        pictures += [np.asarray(card().convert("RGBA")), rgb.astype(np.uint16) * 257]
        out = quadrants.predict(pictures, top_k=13)
    assert list(out["error"]) == [None] * len(pictures)
    assert_close(seen(out), CORNERS)


def test_an_array_of_frames_is_many_pictures_and_one_frame_is_not(quadrants):
    frames = np.stack([np.asarray(card(corners=numbered(number))) for number in range(3)])
    assert_close(seen(quadrants.predict(frames, top_k=13)), [numbered(n) for n in range(3)])
    for one in (frames[0], JPEG, "a.jpg", card()):
        with pytest.raises(TypeError):
            quadrants.predict(one)
    with pytest.raises(TypeError, match="not a int"):
        quadrants.predict([JPEG, 7])


def test_each_format_gets_the_answer_of_the_service(quadrants, server):
    picture = Image.fromarray(texture(97, 61) // 4 + np.asarray(card((97, 61))) // 2)
    files = [
        encoded(picture, kind)
        for kind in ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF"]
    ]
    files += [encoded(picture, progressive=True), encoded(picture.convert("CMYK"))]
    files += [turned(picture, orientation) for orientation in (3, 6)]
    out = quadrants.predict([*files, picture, np.asarray(picture)])
    for row, data in enumerate([*files, files[1], files[1]]):
        expected = server.classify(data).json()["predictions"]
        assert list(out["label"][row]) == [each["label"] for each in expected]
        assert list(out["score"][row]) == pytest.approx([each["score"] for each in expected], 0.01)


def test_a_bad_picture_fails_alone(quadrants, tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    cut_png = encoded(Image.fromarray(texture(64, 64)), "PNG")[:-900]
    bad = {
        "cut off": JPEG[:-300],
        "JPEG": JPEG[:-300] + b"\xff\xd9",
        "PNG": cut_png,
        "truncated": Image.open(io.BytesIO(cut_png)),
        "This is a PDF": b"%PDF-1.7",
        "is empty": tmp_path / "pipe.jpg",
        "None": None,
        "gone.jpg: No such file": tmp_path / "gone.jpg",
        "Is a directory": tmp_path,
        "is a URL": "s3://bucket/a.jpg",
        "no path": "a\0.jpg",
        "float32": np.zeros((8, 8, 3), np.float32),
        "(0, 8, 3)": np.zeros((0, 8, 3), np.uint8),
        "bits": TWELVE_BITS,
    }
    out = quadrants.predict(
        [each for picture in bad.values() for each in (picture, JPEG)], top_k=13
    )
    assert [w for w, error in zip(bad, out["error"][::2], strict=True) if w not in error] == []
    assert (out["index"][::2] == -1).all() and np.isnan(out["score"][::2]).all()
    assert {*out["label"][::2].ravel()} == {*out["error"][1::2]} == {None}
    assert_close(seen({name: column[1::2] for name, column in out.items()}), CORNERS)


def test_the_limits_of_the_service_hold(load, tmp_path):
    predictor, large = load("quadrants", max_megapixels=0.1, max_body_mib=0.1), card((400, 300))
    (tmp_path / "long.jpg").write_bytes(long := JPEG + bytes(2**17))
    pictures = [encoded(large), encoded(large, "PNG"), large, long, tmp_path / "long.jpg"]
    *errors, none = predictor.predict([*pictures, "/dev/zero", np.asarray(card((300, 300)))])[
        "error"
    ]
    assert [error.split()[-1] for error in errors] == ["(max_megapixels)."] * 3 + [
        "(max_body_mib)."
    ] * 3
    assert none is None


def test_bits(quadrants):
    assert_close(seen(quadrants.predict([TWELVE_BITS], bits=12, top_k=13)), GREYS)


@pytest.mark.parametrize("form", [encoded, np.asarray, lambda image: turned(image, 6, "PNG")])
def test_a_box_for_each_picture(quadrants, form):
    boxes = [
        (0, 0, 90, 60),
        None,
        np.array([100.4, 70.2, 999, 999]),
        (500, 0, 600, 9),
        (9, 9, 5, 5),
    ]
    out = quadrants.predict([form(card())] * 5, boxes=boxes, top_k=13)
    good = {name: column[:3] for name, column in out.items()}
    assert_close(seen(good), [[CORNERS[0]] * 4, CORNERS, [CORNERS[3]] * 4])
    assert "lies outside" in out["error"][3] and "is empty" in out["error"][4]
    for count in (4, 6):
        with pytest.raises(BadParameter, match="one for each picture"):
            quadrants.predict([JPEG] * count, boxes=boxes)


def test_a_huge_picture_is_cut_before_it_is_shrunk(quadrants):
    huge = Image.new("RGB", (4200, 4100))
    huge.paste(card((64, 64)), (3001, 2001))
    pictures, box = [encoded(huge, subsampling=0), np.asarray(huge)], (3001, 2001, 3065, 2065)
    assert_close(seen(quadrants.predict(pictures, boxes=[box] * 2, top_k=13)), CORNERS, 5)


def test_files_that_overflow_a_batchs_memory_keep_their_own_answers(quadrants):
    """Each has a tail of several megabytes, and so do the frames."""
    tails = [0, 7, 0, 11, 6, 0, 15, 0] * 2
    files = [encoded(card(corners=numbered(n))) + bytes(mib << 19) for n, mib in enumerate(tails)]
    frames = [np.asarray(card((2400, 2400), numbered(number))) for number in (16, 17)]
    out = quadrants.predict([*files, *frames] * 4, top_k=13)
    assert_close(seen(out), [numbered(number) for number in range(18)] * 4)
