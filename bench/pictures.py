"""The pictures that the benchmarks send, all made from the test photos."""

import functools
import tempfile
from pathlib import Path

import httpx
from PIL import Image, ImageOps

from tests.support.pictures import reference_photos

FULL_HD, TWELVE_MP = (1920, 1080), (4000, 3000)
_MIN_AGREEMENT = 0.95  # the peers resize in their own ways
_folder = tempfile.TemporaryDirectory(prefix="foveate-bench-")


def photos():
    return sorted(reference_photos())


@functools.cache
def enlarged(size):
    """Baseline 4:2:0 JPEGs, as cameras write them."""
    paths = []
    for photo in photos()[::25]:
        paths.append(Path(_folder.name) / f"{size[0]}-{photo.name}")
        picture = ImageOps.fit(Image.open(photo).convert("RGB"), size)
        picture.save(paths[-1], "JPEG", quality=90, subsampling="4:2:0")
    return paths


@functools.cache
def with_slow_ones(every):
    """The photos, of which one in `every` is a progressive JPEG or a PNG."""
    paths = photos()
    for number, index in enumerate(range(0, len(paths), every)):
        picture = Image.open(paths[index])
        paths[index] = Path(_folder.name) / f"slow-{every}-{index}"
        picture.save(paths[index], "PNG" if number % 2 else "JPEG", progressive=True, quality=90)
    return paths


def post(http, url, path, form):
    data = path.read_bytes()
    return http.post(url, **{"files": {"file": data}} if form else {"content": data})


def agreement(url, form=False):
    """How many photos a server gives the reference's class. Raises if it is plainly wrong."""
    agreed = 0
    with httpx.Client(timeout=60) as http:
        for path, expected in (reference := reference_photos()).items():
            reply = post(http, url, path, form).raise_for_status()
            agreed += reply.json()["predictions"][0]["index"] == expected
    if agreed < _MIN_AGREEMENT * len(reference):
        raise RuntimeError(f"{url} agrees with the reference on only {agreed} photos")
    return agreed
