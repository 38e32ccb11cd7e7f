"""The kinds of picture that a Python caller may pass, and the files that they become."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms

import foveate
from foveate.images import formats, sources
from foveate.images.decode import decode
from tests.support import models
from tests.support.pictures import CORNERS, JPEG, assert_close, card, texture

RGB = texture(7, 5)
OPACITY = np.tile(np.array([0, 255], np.uint8), 18)[:35].reshape(5, 7)
RGBA = np.dstack([RGB, OPACITY])
ON_WHITE = np.where(OPACITY[..., None], RGB, 255)
GREY = np.dstack([RGB[..., 0]] * 3)


def keyed():
    """Returns an image whose first pixel's colour stands for transparent."""
    image = Image.fromarray(RGB)
    image.info["transparency"] = image.getpixel((0, 0))
    return image


KINDS = {
    "RGB array": (RGB, RGB),
    "view of BGR": (RGB[..., ::-1].copy()[..., ::-1], RGB),
    "view of planes": (RGB.transpose(2, 0, 1).copy().transpose(1, 2, 0), RGB),
    "grey array": (RGB[..., 0], GREY),
    "RGBA array": (RGBA, ON_WHITE),
    "16-bit grey array": (RGB[..., 0] * np.uint16(257), GREY),
    "16-bit grey array, 3 wide": (RGB[:, :3, 0] * np.uint16(257), GREY[:, :3]),
    "16-bit RGB array, big-endian": ((RGB * np.uint16(256) + RGB // 2 + 64).astype(">u2"), RGB),
    "16-bit RGBA array": (RGBA * np.uint16(257), ON_WHITE),
    "RGB image": (Image.fromarray(RGB), RGB),
    "RGBA image": (Image.fromarray(RGBA), ON_WHITE),
    "LA image": (Image.fromarray(RGBA[..., [0, 3]]), np.where(OPACITY[..., None], GREY, 255)),
    "16-bit image": (Image.fromarray(RGB[..., 0] * np.uint16(257)), GREY),
    "transparent colour": (keyed(), np.where((RGB[0, 0] == RGB).all(2)[..., None], 255, RGB)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_no_pixel_changes_with_or_without_compression(kind):
    picture, expected = KINDS[kind]
    bitmap = sources.hold(picture)
    for file in (bitmap.uncompressed, bitmap.compressed()):
        seen = np.frombuffer(decode(file, formats.identify(file)).bgr, np.uint8)
        np.testing.assert_array_equal(seen.reshape(expected.shape)[..., ::-1], expected)


def test_the_low_bits_of_an_array_survive(server):
    with foveate.Client(server.url) as client:
        reply = client.classify(np.asarray(card(), np.uint16) * 4, bits=10, top_k=13)
    assert_close(models.colours_of(reply.model_dump()["predictions"]), CORNERS)


def test_a_style_keeps_an_images_colour_profile(server):
    image = card()
    image.info["icc_profile"] = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    with foveate.Client(server.url) as client:
        assert client.stylize(image).image().info["icc_profile"] == image.info["icc_profile"]


def test_file_objects_must_be_binary(server, tmp_path):
    (path := tmp_path / "card.jpg").write_bytes(JPEG)

    def opened_in_turn():
        for _ in range(3):
            with path.open("rb") as file:
                yield file

    with foveate.Client(server.url) as client, path.open() as text:
        expected = client.classify(JPEG).predictions[0].label
        assert client.classify(io.BytesIO(JPEG)).predictions[0].label == expected
        streamed = client.classify_many(opened_in_turn())
        assert [each.result().predictions[0].label for each in streamed] == [expected] * 3
        with pytest.raises(TypeError, match='opened with "rb"'):
            client.classify(text)
        for one in (io.BytesIO(JPEG), RGB):
            with pytest.raises(TypeError, match="many pictures"):
                list(client.classify_many(one))


def test_pixels_are_compressed_only_once_they_have_passed_the_limit(start):
    server, frame = start(max_body_mib=1), np.asarray(card((1280, 720)))
    with foveate.Client(server.url) as client:
        for _ in range(3):
            reply = client.classify(frame, top_k=13)
            assert_close(models.colours_of(reply.model_dump()["predictions"]), CORNERS)
    assert server.metric("foveate_requests_total", status="413") == 1
