"""Which WebP files a front end gives to the GPU, and what it says of them."""

import io
import random

import numpy as np
import pytest
from PIL import Image

from bench import fuzzing
from bench.jpeg_files import product_shot, scene
from bench.webp_files import chunk, claim, container, saved
from foveate.decoders import webp
from foveate.images.decode import decode
from foveate.images.upload import Upload
from tests.webp.cases import FRAME, GOOD, with_frame

PIXELS = scene(45, 31)


def exif(orientation):
    block = Image.Exif()
    block[0x0112] = orientation
    return block.tobytes()


def extended(flags, *chunks, size=(45, 31)):
    sides = b"".join((side - 1).to_bytes(3, "little") for side in size)
    return container(chunk(b"VP8X", flags.to_bytes(4, "little") + sides), *chunks)


def with_byte(position, value):
    return with_frame(FRAME[:position] + bytes([value]) + FRAME[position + 1 :])


def by_pillow(picture, **options):
    picture.save(file := io.BytesIO(), "WEBP", **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("options", "orientation"),
    [
        ({}, 1),
        *(({"exif": exif(each)}, each) for each in range(1, 9)),
        ({"xmp": b'tiff:Orientation="6"'}, 6),
        ({"icc_profile": b"odd", "exif": exif(3), "xmp": b'tiff:Orientation="6"'}, 3),
    ],
)
def test_the_size_and_orientation_are_the_cpus(options, orientation):
    file = saved(PIXELS, **options)
    assert claim(file)[:3] == decode(file, "WEBP")[1:4] == (45, 31, orientation)


def test_a_file_may_come_in_chunks():
    file = saved(np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8), quality=95)
    upload = Upload([file[at : at + 65536] for at in range(0, len(file), 65536)])
    assert len(upload.chunks) > 1
    assert webp.claim(upload) == claim(file) is not None


_VP8 = chunk(b"VP8 ", FRAME)
LEFT_TO_THE_CPU = {
    "lossless": saved(PIXELS, lossless=True),
    "transparent": by_pillow(Image.new("RGBA", (9, 9), (1, 2, 3, 4))),
    "animated": by_pillow(
        Image.new("RGB", (9, 9)), save_all=True, append_images=[Image.new("RGB", (9, 9), "red")]
    ),
    "cut off": GOOD[:-2],
    "bytes after the end": GOOD + bytes(2),
    "two frames": container(_VP8, _VP8),
    "unknown chunk": extended(0, _VP8, chunk(b"ABCD", b"")),
    "metadata with no flag": extended(0, _VP8, chunk(b"EXIF", exif(6))),
    "metadata with no header": container(_VP8, chunk(b"EXIF", exif(6))),
    "long metadata": extended(8, _VP8, chunk(b"EXIF", exif(6) + bytes(1 << 16))),
    "another canvas": extended(0, _VP8, size=(45, 32)),
    "no key frame": with_byte(0, FRAME[0] | 1),
    "unknown version": with_byte(0, FRAME[0] | 8),
    "hidden frame": with_byte(0, FRAME[0] & ~16),
    "wrong start code": with_byte(3, 0),
    "no width": with_byte(6, 0),
    "too many pixels": with_frame(FRAME[:6] + b"\1\x10\0\x10" + FRAME[10:]),
    "too long": with_frame(FRAME + bytes(webp.MAX_FILE_BYTES)),
}


@pytest.mark.parametrize("kind", LEFT_TO_THE_CPU)
def test_any_other_file_is_left_to_the_cpu(kind):
    assert claim(LEFT_TO_THE_CPU[kind]) is None


def test_a_damaged_container_is_left_or_read_as_the_cpu_reads_it():
    rng = random.Random(0)
    good = saved(scene(9, 5), icc_profile=b"odd", exif=exif(6), xmp=b'tiff:Orientation="3"')
    frame = claim(good).payload
    files = (fuzzing.damaged(good, rng) for _ in range(3000))
    taken = [file for file in files if claim(file) and claim(file).payload == frame]
    assert len(taken) > 100
    for file in taken:
        assert claim(file)[:3] == decode(file, "WEBP")[1:4]


def test_a_small_file_does_not_share_a_queue_with_a_long_or_large_one():
    long = with_frame(FRAME + bytes(200_000))
    large = saved(product_shot(2400, 1600), method=0)
    assert [claim(file).slow for file in (GOOD, long, large)] == [False, True, True]
