"""Files for the JPEG decoder on CUDA cores, and what Pillow makes of them."""

import io
import random
import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from foveate.images.records import Picture

DATA = Path(__file__).parents[2] / "shared" / "data"
SAMPLINGS = ("grey", "444", "422", "420", "440")


class Jpeg(NamedTuple):
    """A file, with the size that a front end read from it."""

    data: bytes
    width: int
    height: int

    @classmethod
    def of(cls, data):
        with Image.open(io.BytesIO(data)) as image:
            return cls(data, *image.size)


def records(jpegs):
    """Valid for as long as `jpegs` is."""
    return [
        Picture(np.frombuffer(data, np.uint8).ctypes.data, len(data), width, height)
        for data, width, height in jpegs
    ]


def pillow_bgr(jpeg):
    with Image.open(io.BytesIO(jpeg.data)) as image:
        return np.asarray(image.convert("RGB"))[..., ::-1]


def encode(bgr, sampling="420", quality=90, restart_mcus=0, optimize=False, progressive=False):
    """By OpenCV, because Pillow can't write 4:4:0."""
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, int(optimize)]
    options += [cv2.IMWRITE_JPEG_RST_INTERVAL, restart_mcus]
    options += [cv2.IMWRITE_JPEG_PROGRESSIVE, int(progressive)]
    if sampling == "grey":
        bgr = bgr[..., 1]
    else:
        factors = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
        options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factors]
    return Jpeg(cv2.imencode(".jpg", bgr, options)[1].tobytes(), bgr.shape[1], bgr.shape[0])


def as_progressive(jpeg):
    """As a website would store a photo."""
    return encode(pillow_bgr(jpeg), quality=85, progressive=True)


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def scene(width, height, seed=0):
    """Smooth colours, hard edges and grain, so that blocks of all lengths occur."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 256, (height // 24 + 2, width // 24 + 2, 4), np.uint8)
    smooth = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    colours, busy = smooth[..., :3], smooth[..., 3:]
    grain = rng.integers(0, 256, colours.shape, np.uint8) % (busy // 8 + 1)
    return np.where(busy > 200, colours + grain, np.maximum(colours, grain) - grain)


def product_shot(width, height):
    """A small subject on plain white."""
    bgr = np.full((height, width, 3), 255, np.uint8)
    bgr[height // 3 :, width // 3 :][: height // 3, : width // 3] = scene(width // 3, height // 3)
    return bgr


def assorted(count, max_side, seed=0, progressive=False):
    """Every sampling and quality, with and without restart markers and tables of their own."""
    rng = random.Random(seed)
    return [
        encode(
            scene(rng.randint(1, max_side), rng.randint(1, max_side), index),
            SAMPLINGS[index % len(SAMPLINGS)],
            quality=100 - index // len(SAMPLINGS) % 100,
            restart_mcus=rng.choice((0, 0, 0, 1, 2, 7)),
            optimize=rng.random() < 0.5,
            progressive=progressive,
        )
        for index in range(count)
    ]


def photos(data=DATA):
    return [Jpeg.of(path.read_bytes()) for path in sorted((data / "photos").iterdir())]


def camera_file(tiles, seed, **options):
    """12 megapixels with real detail: 64 of the photos `tiles`, side by side."""
    canvas = np.empty((3000, 4000, 3), np.uint8)
    for index, tile in enumerate(random.Random(seed).sample(tiles, 64)):
        resized = Image.fromarray(pillow_bgr(tile)).resize((500, 375))
        canvas[index // 8 * 375 :, index % 8 * 500 :][:375, :500] = resized
    return encode(canvas, quality=92, **options)


def mutated(jpeg, rng):
    """The file with a few faults, near a scan's header or anywhere."""
    data = bytearray(jpeg.data)
    scans = [match.start() + 14 for match in re.finditer(b"\xff\xda", data)]
    for _ in range(rng.choice((1, 1, 1, 2, 5))):
        in_header = rng.choice((rng.randrange(scans[0]), rng.choice(scans) - rng.randrange(48)))
        at = in_header if rng.random() < 0.4 else rng.randrange(len(data) or 1)
        length = rng.choice((1, 2, 8, 64, 1024))
        match rng.randrange(8):
            case 0 | 1:
                data[at : at + 1] = [byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1]]
            case 2:
                data[at : at + 1] = [rng.choice((0, 1, 2, 3, 0x11, 0x12, 0x21, 0x22, 0xFF))]
            case 3:
                data[at : at + length] = rng.randbytes(length).replace(b"\xff", b"\xff\0")
            case 4:
                del data[at : at + length]
            case 5:
                data[at:at] = data[at : at + rng.choice((1, 2, 4))] * length
            case 6:
                data[at:at] = [0xFF, rng.choice((0, 0xFF, rng.randrange(0xC0, 0xE0)))]
            case 7:
                data[at:] = rng.choice((b"", b"\xff", b"\xff\xd9"))
    return jpeg._replace(data=bytes(data))
