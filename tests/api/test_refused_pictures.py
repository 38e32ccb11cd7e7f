"""Files that are no picture to show, or would cost too much, and a server that lacks memory."""

import resource
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from tests.support import odd_pictures as odd
from tests.support.models import seen
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded, texture
from tests.support.server import problem

RGB = np.asarray(card())
TIFF = odd.tiff(RGB)
SENSOR = np.zeros((64, 64), np.uint16)
MAKE, DNG_VERSION = (271, "s", 0, "Maker"), (50706, "B", 4, (1, 4, 0, 0))
PADDING = bytes(200)

NAMED = [
    ("DNG", odd.tiff(RGB, extratags=[DNG_VERSION])),
    ("DNG", odd.tiff_behind_a_thumbnail(SENSOR, "cfa", tags=[MAKE, DNG_VERSION])),
    ("NEF", odd.tiff_behind_a_thumbnail(SENSOR, "cfa", tags=[MAKE])),
    ("ARW", odd.tiff_behind_a_thumbnail(SENSOR, "cfa")),
    ("PEF", odd.tiff(SENSOR, photometric="cfa")),
    ("CR2", b"II*\0\x10\0\0\0CR\2\0" + PADDING),
    ("CR3", b"\0\0\0\x18ftypcrx \0\0\0\1crx isom" + PADDING),
    ("CRW", b"II\x1a\0\0\0HEAPCCDR" + PADDING),
    ("ORF", b"IIRO\x08\0\0\0" + PADDING),
    ("RW2", b"IIU\0\x18\0\0\0" + PADDING),
    ("RAF", b"FUJIFILMCCD-RAW 0201" + JPEG),
    ("X3F", b"FOVb" + PADDING),
    ("DICOM", bytes(128) + b"DICM" + PADDING),
    ("DICOM", (b"II*\0" + struct.pack("<I", 1000)).ljust(128, b"\0") + b"DICM" + PADDING),
    ("DICOM", b"\x08\0\x05\0CS\x0a\0ISO_IR 100" + PADDING),
]


@pytest.mark.parametrize(("name", "data"), NAMED, ids=[name for name, _ in NAMED])
def test_camera_raw_and_dicom_are_named(server, name, data):
    reply = server.classify(data)
    assert problem(reply) == (415, "unsupported_media")
    assert name in reply.json()["detail"]


BMP = encoded(card(), "BMP")
WHOLE_BUT_NOT_READ = {
    "CgBI": odd.png_with(b"")[:8] + odd.png_chunk(b"CgBI", b"P\0 \2") + odd.png_with(b"")[8:],
    "Hierarchical": JPEG.replace(b"\xff\xc0", b"\xff\xc5"),
    "BMP compression": BMP[:30] + b"\5" + BMP[31:],  # which says that it holds a PNG
}


@pytest.mark.parametrize("name", WHOLE_BUT_NOT_READ)
def test_a_variant_that_is_not_read_is_named_and_not_called_damaged(server, name):
    reply = server.classify(WHOLE_BUT_NOT_READ[name])
    assert problem(reply) == (415, "unsupported_media")
    assert name in reply.json()["detail"]


def test_a_tiff_that_a_camera_wrote_is_not_taken_for_raw(server):
    assert_close(seen(server, odd.tiff(RGB, extratags=[MAKE])), CORNERS)


AS_TEXT = {
    "replacement characters": lambda data: data.decode(errors="replace").encode(),
    "Latin-1 to UTF-8": lambda data: data.decode("latin-1").encode(),
    "Windows-1252 to UTF-8": lambda data: data.decode("cp1252", "replace").encode("utf-8-sig"),
    "UTF-16": lambda data: data.decode("latin-1").encode("utf-16"),
    "UTF-16 with no mark": lambda data: data.decode(errors="replace").encode("utf-16-le"),
    "question marks": lambda data: data.decode("latin-1").encode("ascii", "replace"),
    "numbers": lambda data: " ".join(map(str, data)).encode(),
    "lines of numbers": lambda data: "\r\n".join(map(str, data)).encode("utf-16"),
    "the array's type": lambda data: b"System.Byte[]",
}


@pytest.mark.parametrize("way", AS_TEXT)
def test_a_picture_sent_as_text_is_told_the_cure(server, way):
    for format in ("JPEG", "PNG"):
        reply = server.classify(AS_TEXT[way](encoded(Image.fromarray(texture(64, 48)), format)))
        assert problem(reply) == (415, "unsupported_media")
        assert "-InFile" in reply.json()["detail"], format


@pytest.mark.parametrize("way", ["replacement characters", "Latin-1 to UTF-8"])
def test_a_picture_whose_signature_survives_as_text_gets_no_label(server, way):
    for format in ("WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM"):
        reply = server.classify(AS_TEXT[way](encoded(Image.fromarray(texture(64, 48)), format)))
        assert 400 <= problem(reply)[0] < 500, format


@pytest.mark.parametrize("colour", ["é ".encode(), b"???"])
def test_a_flat_colour_that_spells_text_is_still_a_picture(server, colour):
    assert_close(seen(server, b"P6 8 8 255 " + colour * 64), list(colour), 1)


def grid_that_is_mostly_hidden():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pillow_heif.options, "GRID_TILE_SIZE", 512)
        data = encoded(Image.new("RGB", (4608, 4096)), "HEIF", enc_params={"preset": "ultrafast"})
    for layout in (">II", ">HH"):  # the declared size, and the grid's own
        data = data.replace(struct.pack(layout, 4608, 4096), struct.pack(layout, 64, 64), 1)
    return data


def strips_that_share_their_bytes():
    data = odd.tiff(np.zeros((400, 1), np.uint8), rowsperstrip=1, compression="zlib")
    return odd.with_tags(data + bytes(1 << 20), StripByteCounts=[1 << 20] * 400)


TABLES = b"\xff\xdb\xfd\xea" + (b"\0" + b"\1" * 64) * 1000
COSTLY = {
    "JPEG scans": (lambda: odd.with_scans(501), "500 scans"),
    "JPEG tables": (
        lambda: JPEG[:2] + TABLES * 17 + encoded(card(), progressive=True)[2:],
        "tables",
    ),
    "PNG chunks": (lambda: odd.png_with(odd.png_chunk(b"abCd", b"") * 100_001), "100,000"),
    "GIF blocks": (lambda: odd.gif_with(b"!\xfe" + b"\1a" * 200_001 + b"\0"), "100,000"),
    "WebP chunks": (lambda: odd.webp_with(b"abcd\0\0\0\0" * 100_001), "100,000"),
    "Netpbm comments": (lambda: b"P2 #" + b"a" * 400_001 + b"\n1 1 1 1", "100,000"),
    "AVIF boxes": (lambda: encoded(card(), "AVIF") + b"\0\0\0\x08free" * 10_001, "boxes"),
    "HEIC boxes": (lambda: encoded(card(), "HEIF") + b"\0\0\0\x08free" * 10_001, "boxes"),
    "HEIC grid": (grid_that_is_mostly_hidden, "must be decoded"),
    "TIFF strips": (lambda: odd.tiff(np.zeros((100_001, 1), np.uint8), rowsperstrip=1), "100,000"),
    "TIFF tags": (lambda: odd.with_tags(TIFF, StripOffsets=[8] * (1 << 20)), "of tags"),
    "TIFF tiles": (
        lambda: odd.with_tags(odd.tiff(RGB, tile=(256, 256)), TileWidth=8192, TileLength=8192),
        "must be decoded",
    ),
    "TIFF bands": (lambda: odd.with_tags(TIFF, SamplesPerPixel=60_000), "must be decoded"),
    "TIFF bytes": (strips_that_share_their_bytes, "same bytes"),
    "TIFF samples": (
        lambda: odd.with_tags(
            odd.tiff(RGB / 255), ImageWidth=10_000, ImageLength=10_000, RowsPerStrip=10_000
        ),
        "GiB",
    ),
    "a long side": (lambda: encoded(Image.new("1", (1, 1_000_001)), "PNG"), "a side"),
}


@pytest.mark.parametrize("kind", COSTLY)
def test_a_file_past_a_limit_is_refused(server, kind):
    make, words = COSTLY[kind]
    reply = server.classify(make())
    assert problem(reply) == (413, "image_too_large")
    assert words in reply.json()["detail"]


def test_500_scans_are_allowed_and_what_follows_the_end_is_not_counted(server):
    assert_close(seen(server, odd.with_scans(500) + odd.with_scans(500)), CORNERS)


# 65,535 pixels on a side, with a first frame that is to be cleared to the background.
HUGE_ANIMATION = b"GIF89a%b\0\0\0!\xf9\4\x08\0\0\0\0,\0\0\0\0%b\0\2\0;" % ((b"\xff" * 4,) * 2)


def test_a_lack_of_file_descriptors_harms_no_picture(start):
    server = start()
    files = [encoded(card(), name) for name in ("WEBP", "PNG", "AVIF", "HEIF", "GIF", "BMP", "PPM")]
    files += [odd.tiff(np.uint16(RGB) * 257, compression=name) for name in ("lzw", "zlib", "zstd")]
    huge = encoded(card((4200, 4200)), progressive=True)  # its turn is a lock on a file
    seen(server, JPEG)  # this opens the connection

    (front_end,) = server.children("api")
    usual = front_end.rlimit(resource.RLIMIT_NOFILE)
    front_end.rlimit(resource.RLIMIT_NOFILE, (3, usual[1]))
    for data in files:
        assert_close(seen(server, data), CORNERS)
    assert problem(server.classify(huge)) == (503, "out_of_memory")
    front_end.rlimit(resource.RLIMIT_NOFILE, usual)
    assert_close(seen(server, huge), CORNERS)


def test_a_lack_of_memory_is_the_servers_fault(start):
    # With one arena, malloc holds no address space in reserve for each thread.
    server = start(env={"MALLOC_ARENA_MAX": "1"}, decoder="cpu")
    large = card((4000, 4000))
    files = {
        "PNG": encoded(large, "PNG", compress_level=1),
        "JPEG": encoded(large, progressive=True),
        "WEBP": encoded(large, "WEBP", method=0),
        "AVIF": encoded(large, "AVIF", speed=10),
        "TIFF": encoded(large, "TIFF", compression="tiff_lzw"),
    }
    for data in files.values():
        assert_close(seen(server, data), CORNERS)

    (front_end,) = server.children("api")
    usual = front_end.rlimit(resource.RLIMIT_AS)
    for format, data in files.items():
        front_end.rlimit(resource.RLIMIT_AS, (front_end.memory_info().vms + (16 << 20), usual[1]))
        assert problem(server.classify(data)) == (503, "out_of_memory"), format
    # A header costs nothing, whatever size it declares.
    assert problem(server.classify(HUGE_ANIMATION)) == (413, "image_too_large")
    front_end.rlimit(resource.RLIMIT_AS, usual)
    assert_close(seen(server, files["PNG"]), CORNERS)
