"""The model sees what a person sees in a viewer."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support.models import seen
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded, turned, with_segment

OTHER = card(corners=255 - CORNERS)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def sampled(name):
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{name}")
    bgr = np.asarray(card())[..., ::-1]
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor])[1].tobytes()


def animated(format):
    return encoded(card(), format, save_all=True, append_images=[OTHER])


def ycck():
    """Pillow writes no YCCK, so its planes go in as CMYK and the Adobe marker is then set."""
    luma_and_chroma = 255 - np.asarray(OTHER.convert("YCbCr"))
    planes = np.dstack([luma_and_chroma, np.zeros(luma_and_chroma.shape[:2], np.uint8)])
    data = bytearray(encoded(Image.frombytes("CMYK", OTHER.size, planes.tobytes())))
    data[data.index(b"Adobe") + 11] = 2
    return bytes(data)


CARDS = {
    **{
        name: encoded(card(), name)
        for name in ("PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF")
    },
    **{f"JPEG {name}": sampled(name) for name in ("444", "422", "420", "440", "411")},
    **{
        f"animated {name}": animated(name) for name in ("GIF", "PNG", "WEBP", "AVIF", "TIFF", "MPO")
    },
    "progressive": encoded(card(), progressive=True),
    "CMYK": encoded(card().convert("CMYK")),
    "YCCK": ycck(),
    "RGB-coded": encoded(card(), keep_rgb=True),
    "restart markers": encoded(card(), restart_marker_rows=1),
    "motion photo": JPEG + b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(300_000),
    "ICC profile": encoded(card(), icc_profile=PROFILE),
    "broken EXIF": with_segment(JPEG, 0xE1, b"Exif\0\0II*\0\xff\xff\xff\x7f"),
    "CMYK TIFF": encoded(card().convert("CMYK"), "TIFF", compression="tiff_lzw"),
    "16-bit PNG": cv2.imencode(".png", np.uint16(card())[..., ::-1] * 257)[1].tobytes(),
    "16-bit TIFF": cv2.imencode(".tif", np.uint16(card())[..., ::-1] * 257)[1].tobytes(),
}


@pytest.mark.parametrize("kind", CARDS)
def test_formats(server, kind):
    assert_close(seen(server, CARDS[kind]), CORNERS)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_orientation_is_applied_exactly_once(server, format, orientation):
    assert_close(seen(server, turned(card(), orientation, format)), CORNERS)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_transparency_goes_on_white(server, format):
    image = card()
    image.putalpha(102)
    assert_close(seen(server, encoded(image, format)), CORNERS * 0.4 + 255 * 0.6)


@pytest.mark.parametrize("format", ["PNG", "GIF"])
def test_a_transparent_palette_entry_goes_on_white(server, format):
    image = card().quantize(4)
    data = encoded(image, format, transparency=image.getpixel((0, 0)))
    assert_close(seen(server, data), [(255, 255, 255), *CORNERS[1:]])


@pytest.mark.parametrize(
    ("format", "samples"),
    [
        ("JPEG", np.uint8(100)),
        ("PNG", np.uint16(100 * 257)),
        ("TIFF", np.uint16(100 * 257)),
        ("TIFF", np.float32(100 / 255)),
    ],
)
def test_grey_is_scaled_not_clipped(server, format, samples):
    assert_close(seen(server, encoded(Image.fromarray(np.full((80, 80), samples)), format)), 100, 1)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_one_pixel(server, format):
    data = encoded(Image.new("RGB", (1, 1), (200, 100, 50)), format)
    assert_close(seen(server, data), (200, 100, 50), 3)


@pytest.mark.parametrize(
    "size", [(20000, 50), (50, 20000), (16000, 64), (4000, 3000), (5000, 4000)]
)
def test_strips_and_large_photos(server, size):
    assert_close(seen(server, turned(card(size), 6)), CORNERS)


def test_a_200_megapixel_photo(server):
    assert_close(seen(server, encoded(card((16320, 12240)), quality=50)), CORNERS)


def test_a_huge_png_does_not_hold_up_the_jpegs_beside_it(start):
    server = start()
    side = 12000
    rows = zlib.compressobj(1)
    body = b"".join(rows.compress(b"\4" + bytes(3 * side)) for _ in range(side)) + rows.flush()
    png = io.BytesIO(b"\x89PNG\r\n\x1a\n")
    png.seek(8)
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    for chunk in (b"IHDR" + header, b"IDAT" + body, b"IEND"):
        png.write((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4))
    seen(server, JPEG)

    with server.begin(png.getvalue()) as huge:
        server.wait_for_queue(1)
        assert_close(seen(server, JPEG), CORNERS)
        assert server.metric("foveate_queue_depth") == 1
        assert huge.recv(100).startswith(b"HTTP/1.1 200")
