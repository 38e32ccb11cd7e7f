import numpy as np
import pytest
from PIL import Image

from bench import heic_files
from bench.jpeg_files import scene
from tests.support.models import seen
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded, texture, with_segment
from tests.support.server import problem

NOISE = Image.fromarray(texture(200, 150))
PHOTO = encoded(NOISE)
FORM = {"content-type": "multipart/form-data; boundary=X"}
PART = b'--X\r\nContent-Disposition: form-data; name="f"; filename="a.jpg"\r\n\r\n' + JPEG
JSON = {"content-type": "application/json"}


@pytest.mark.parametrize(
    ("body", "headers", "expected", "words"),
    [
        (b"", {}, (400, "empty_body"), "empty"),
        (PHOTO[: len(PHOTO) // 2], {}, (400, "truncated_image"), "cut off"),
        (PHOTO[:100], {}, (400, "truncated_image"), "header"),
        (with_segment(PHOTO, 0xE1, b"Exif\0\0" + JPEG)[:-999], {}, (400, "truncated_image"), "cut"),
        (b"\xff\xd8\xff\xd9", {}, (400, "corrupt_image"), "no picture"),
        (b"%PDF-1.7 ...", {"content-type": "image/jpeg"}, (415, "unsupported_media"), "PDF"),
        (b"\n<!DOCTYPE html><h1>404", {}, (415, "unsupported_media"), "HTML"),
        (b'<?xml version="1.0"?>\n<svg/>', {}, (415, "unsupported_media"), "SVG"),
        (b"hello", {}, (415, "unsupported_media"), "JPEG, PNG"),
        (PART, FORM, (400, "malformed_body"), "cut off"),
        (b"nonsense\r\n", FORM, (400, "malformed_body"), "multipart"),
        (b"--X--\r\n", FORM, (400, "empty_body"), "no file"),
        (PART + b"\r\n" + PART + b"\r\n--X--", FORM, (400, "malformed_body"), "2 files"),
        (b'{"image": ', JSON, (400, "malformed_body"), "JSON"),
        (b"[" * 100_000, JSON, (400, "malformed_body"), "JSON"),
        (b'{"picture": "x"}', JSON, (400, "malformed_body"), '"image"'),
        (b'{"image": "*?"}', JSON, (400, "malformed_body"), "base64"),
        (b'{"image": ""}', JSON, (400, "empty_body"), "empty"),
        (
            b'{"image": "https://example.com/a"}',
            JSON,
            (415, "unsupported_media"),
            "fetches nothing",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal_names_the_cause(server, body, headers, expected, words):
    reply = server.http.post("/classify", content=body, headers=headers)
    assert problem(reply) == expected
    assert words in reply.json()["detail"]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_curl_d_is_told_to_use_data_binary(server, format):
    mangled = encoded(card(), format).translate(None, b"\r\n\0")
    headers = {"content-type": "application/x-www-form-urlencoded"}
    reply = server.http.post("/classify", content=mangled, headers=headers)
    assert problem(reply) == (400, "corrupt_image")
    assert "--data-binary" in reply.json()["detail"]


@pytest.mark.parametrize("format", ["PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF"])
def test_half_a_file_gets_no_label(server, format):
    data = encoded(NOISE, format)
    assert problem(server.classify(data[: len(data) // 2]))[0] == 400


@pytest.mark.parametrize("tile_size", [0, 256])
def test_a_heic_with_a_hole_gets_no_label(server, tile_size):
    data = heic_files.saved(scene(512, 512), tile_size=tile_size)
    assert server.classify(data).status_code == 200
    holed = data[:-2000] + b"\xaa" * 1000 + data[-1000:]
    assert problem(server.classify(holed)) == (400, "corrupt_image")


@pytest.mark.parametrize("format", ["QOI", "ICO", "TGA", "PCX", "EPS", "JPEG2000", "DDS", "SGI"])
def test_no_other_pillow_decoder_is_reachable(server, format):
    assert problem(server.classify(encoded(card(), format))) == (415, "unsupported_media")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF"])
def test_damaged_files_never_give_a_500_or_harm_their_batch(server, format):
    random = np.random.default_rng(1)
    clean = np.frombuffer(encoded(card((96, 64)), format), np.uint8)
    files = []
    for _ in range(40):
        damaged = clean.copy()
        damaged[random.integers(12, min(len(clean), 800), 2)] = random.integers(0, 256, 2)
        files += [("f", ("damaged", damaged.tobytes())), ("f", ("good", JPEG))]
    results = server.http.post("/classify/batch?top_k=1", files=files).json()["results"]
    assert all(result.get("error", {"status": 200})["status"] < 500 for result in results)
    assert {result["predictions"][0]["label"] for result in results[1::2]} == {"r se"}
    assert_close(seen(server, JPEG), CORNERS)
