"""The files that the WebP kernels are tested on, both on the CPU and on a GPU."""

import random
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from bench import webp_files
from bench.jpeg_files import product_shot, scene
from bench.webp_files import chunk, container, saved
from tests.support.pictures import DATA

GOOD = saved(scene(45, 31))
FRAME = bytes(webp_files.claim(GOOD).payload[0])
_MODES_END = 10 + (int.from_bytes(FRAME[:3], "little") >> 5)

_CWEBP_SETTINGS = [
    *(f"-nostrong -f {strength}" for strength in (0, 20, 100)),
    *(f"-strong -f 100 -sharpness {sharpness} -q 20" for sharpness in range(8)),
    *(f"-segments {count} -sns 100" for count in (1, 2, 3, 4)),
    *(f"-preset {name}" for name in ("photo", "drawing", "icon", "text")),
    *("-af", "-low_memory", "-sharp_yuv", "-partition_limit 100", "-size 2000", "-q 100 -m 6"),
]


def _by_cwebp():
    if not shutil.which("cwebp"):
        pytest.skip("needs cwebp")
    source = b"P6\n131 77\n255\n" + scene(131, 77).tobytes()
    commands = (
        ["cwebp", "-quiet", *each.split(), "-o", "-", "--", "-"] for each in _CWEBP_SETTINGS
    )
    return [subprocess.check_output(command, input=source) for command in commands]


def _photos():
    if not DATA.exists():
        pytest.skip("the test data is not in ../shared/data")
    photos = [Image.open(path).convert("RGB") for path in sorted(DATA.glob("photos/*"))[:4]]
    others = [(DATA / f"formats/pillow/{name}.webp").read_bytes() for name in ("flower", "hopper")]
    return [*(saved(np.asarray(photo), quality=85) for photo in photos), *others]


def _harshest():
    """Black and white noise gives the largest coefficients that a picture can have."""
    noise = np.random.default_rng(0).integers(0, 2, (64, 64, 3), np.uint8) * 255
    squares = noise[:4, :4].repeat(16, 0).repeat(16, 1)
    return [saved(each, quality=quality) for each in (noise, squares) for quality in (0, 50, 100)]


def _random_stream(seed):
    return webp_files.of_random_bytes(32, 32, random.Random(seed))


TAKEN = {
    "qualities and methods": lambda: webp_files.assorted(150, 100),
    "sizes": lambda: [
        saved(scene(width, height))
        for width in (1, 2, 3, 15, 16, 17, 32, 33)
        for height in (1, 2, 15, 16, 17, 18, 32)
    ],
    "longest sides": lambda: [saved(scene(16383, 2)), saved(scene(2, 16383))],
    "flat": lambda: [saved(product_shot(640, 480), method=method) for method in (0, 4)],
    "harshest": _harshest,
    "cwebp": _by_cwebp,
    "photos": _photos,
    # These seeds were searched for, since few streams have either trait.
    "no filter in the frame, but in a segment": lambda: [_random_stream(503)],
    "a block of DCs that are all zero": lambda: [_random_stream(6093)],
}


def with_frame(frame):
    return container(chunk(b"VP8 ", frame))


def _with_modes_bytes(count):
    return (count << 5 | FRAME[0] & 31).to_bytes(3, "little") + FRAME[3:]


# The front end claims each of these, so it is the kernels that decline it.
DECLINED = {
    "only a tag": FRAME[:10],
    "no modes": _with_modes_bytes(0),
    "modes cut off": _with_modes_bytes(_MODES_END - 18)[: _MODES_END - 8] + FRAME[_MODES_END:],
    "modes past the end": _with_modes_bytes(2**19 - 1),
    "no tokens": FRAME[:_MODES_END],
    "tokens cut off": FRAME[:-8],
    "value outside the range": FRAME[:_MODES_END] + b"\xff" + FRAME[_MODES_END + 1 :] + bytes(9999),
    "huge coefficients": FRAME[:_MODES_END] + b"\xfe" + b"\xff" * 9999,
    "larger than its data": FRAME[:6] + b"\xff\x0f\xff\x0f" + FRAME[10:],
}
