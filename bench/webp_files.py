"""Files for the WebP decoder on CUDA cores."""

import functools
import io
import math
import random
import struct

import numpy as np
from PIL import Image

from bench import fuzzing
from bench.jpeg_files import scene
from foveate.decoders import webp
from foveate.images.upload import Upload

cpu_bgr = functools.partial(fuzzing.cpu_bgr, format="WEBP")


def claim(file):
    return webp.claim(Upload([file]))


def saved(bgr, **options):
    Image.fromarray(bgr[..., ::-1]).save(file := io.BytesIO(), "WEBP", **options)
    return file.getvalue()


def chunk(kind, contents):
    return kind + struct.pack("<I", len(contents)) + contents + bytes(len(contents) % 2)


def container(*chunks):
    return chunk(b"RIFF", b"".join([b"WEBP", *chunks]))


def of_random_bytes(width, height, rng):
    """Makes a file whose partitions are noise, which an arithmetic code reads as valid.

    So these files have all the settings and modes that libwebp's encoder never writes. Runs of
    zeros stand for the likeliest choices, and leave some flat areas for the loop filter.
    """

    def noise(words):
        runs = np.frombuffer(rng.randbytes(8 * words), np.uint64)
        return bytes([rng.randrange(255)]) + (runs * (runs % 10 >= zeros_in_ten)).tobytes()

    zeros_in_ten, columns, rows = rng.choice((0, 3)), math.ceil(width / 16), math.ceil(height / 16)
    modes = noise(50 + 2 * columns * rows)
    partitions = [noise(16 * columns * (rows + 1)) for _ in range(8)]
    sizes = [len(each).to_bytes(3, "little") for each in partitions[:-1]]
    tag = (len(modes) << 5 | 0x10 | rng.randrange(4) << 1).to_bytes(3, "little")
    start = tag + b"\x9d\x01\x2a" + struct.pack("<HH", width, height)
    return container(chunk(b"VP8 ", b"".join([start, modes, *sizes, *partitions])))


def assorted(count, max_side, seed=0):
    """Makes pictures of random sizes, at every quality and by each of the encoder's methods."""
    rng = random.Random(seed)
    return [
        saved(
            scene(rng.randint(1, max_side), rng.randint(1, max_side), seed + index),
            quality=rng.randint(0, 100),
            method=index % 7,
        )
        for index in range(count)
    ]


def mutated(file, rng):
    """Damages the file, or only its frame so that the kernels see it, or makes one of noise."""
    match rng.randrange(5):
        case 0:
            return fuzzing.damaged(file, rng)
        case 1:
            return of_random_bytes(rng.randint(1, 80), rng.randint(1, 80), rng)
    frame = fuzzing.damaged(bytes(claim(file).payload[0]), rng)
    # A damaged frame tends to need more bytes than it has.
    return container(chunk(b"VP8 ", frame + rng.randbytes(rng.choice((0, len(frame))))))
