"""The pictures that the benchmarks send, all made from the test photos and kept between runs."""

import functools
import itertools
import json
import keyword
import os
import random
import tempfile
import textwrap
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from bench.servers import ROOT

DATA = Path(os.environ.get("SHARED", ROOT.parent / "shared")) / "data"
FULL_HD = (1920, 1080)
_CACHE = Path(tempfile.gettempdir()) / f"foveate-bench-{os.getuid()}"
_LARGE_FILES = 8
_TILE = (500, 375)
_WEB_PHOTOS = 64
_WEB_FORMATS = {
    "progressive": {"format": "JPEG", "quality": 85, "progressive": True},
    "webp": {"format": "WEBP", "quality": 85},
    "png": {"format": "PNG"},
}
# Of every 16 photos, those that the web mix does not leave as they are.
_WEB_MIX = dict.fromkeys([1, 5, 9, 13], "progressive") | {3: "webp", 11: "webp", 7: "png"}
_MIN_AGREEMENT = 0.95  # a peer resizes in its own way


@functools.cache
def reference():
    """Maps each photo's path to the class that Pillow and PyTorch give it with ResNet-50."""
    entries = json.loads((DATA / "reference.json").read_text())
    return {DATA / "photos" / name: entry["bilinear"][0][0] for name, entry in entries.items()}


def photos():
    return sorted(reference())


def camera_files():
    """Each is a JPEG of 12 megapixels and about 4 MB."""

    def make(number, path):
        _tiled(25 * number, (4000, 3000)).save(path, "JPEG", quality=92, subsampling="4:2:0")

    return _kept("camera", range(_LARGE_FILES), make)


def png_frames():
    """Each is a PNG of 5 megapixels and about 9 MB, as an inspection camera sends."""

    def make(number, path):
        _tiled(25 * number, (2448, 2048)).save(path, "PNG")

    return _kept("frame", range(_LARGE_FILES), make)


def screenshots():
    """Each is a 1080p PNG of text beside one photo."""

    def make(number, path):
        screen = Image.new("RGB", FULL_HD, "white")
        screen.paste(ImageOps.fit(_photo(25 * number), _TILE), (1300, 200))
        words = random.Random(number).choices(keyword.kwlist, k=1100)
        text = textwrap.fill(" ".join(words), 150)
        ImageDraw.Draw(screen).text((20, 20), text, "black", font_size=14)
        screen.save(path, "PNG")

    return _kept("screenshot", range(_LARGE_FILES), make)


def phone_heic():
    """The one file is a phone's own: 12 megapixels, in 48 tiles."""
    return [DATA / "formats/heic/arrow.heic"]


def full_hd():
    def make(number, path):
        picture = ImageOps.fit(_photo(25 * number), FULL_HD)
        picture.save(path, "JPEG", quality=90, subsampling="4:2:0")

    return _kept("full-hd", range(_LARGE_FILES), make)


def saved_as(kind, numbers=range(_WEB_PHOTOS)):
    return _kept(
        kind, numbers, lambda number, path: _photo(number).save(path, **_WEB_FORMATS[kind])
    )


def web_mix():
    """Of every 16 photos, nine are as they were, four progressive, two WebP and one PNG."""
    return [
        saved_as(_WEB_MIX[number % 16], [number])[0] if number % 16 in _WEB_MIX else path
        for number, path in enumerate(photos()[:_WEB_PHOTOS])
    ]


def with_flat_ones():
    """Gives the photos, with every tenth replaced by a product on white of 12 megapixels."""

    def make(number, path):
        sheet = Image.new("RGB", (4000, 3000), "white")
        sheet.paste(ImageOps.fit(_photo(number), (1333, 1000)), (1333, 1000))
        sheet.save(path, "JPEG", quality=92, subsampling="4:2:0")

    paths = photos()
    paths[::10] = _kept("flat", range(0, len(paths), 10), make)
    return paths


def as_json():
    def make(number, path):
        path.write_text(json.dumps({"image": b64encode(photos()[number].read_bytes()).decode()}))

    return _kept("json", range(len(photos())), make)


def agreement(server):
    """Counts the photos that a server gives the reference's class. Raises if they are too few."""
    agreed = sum(server.best_class(p.read_bytes()) == best for p, best in reference().items())
    if agreed < _MIN_AGREEMENT * len(reference()):
        raise RuntimeError(f"It agrees with the reference on only {agreed} photos")
    return agreed


def _photo(index):
    with Image.open(photos()[index % len(photos())]) as photo:
        return photo.convert("RGB")


def _tiled(first_photo, size):
    """Fills a large picture with photos. One enlarged photo would lack a real one's detail."""
    sheet = Image.new("RGB", size)
    corners = itertools.product(range(0, size[1], _TILE[1]), range(0, size[0], _TILE[0]))
    for index, (top, left) in enumerate(corners, first_photo):
        sheet.paste(ImageOps.fit(_photo(index), _TILE), (left, top))
    return sheet


def _kept(kind, numbers, make):
    """Gives the files' paths, and calls `make(number, path)` for those that no earlier run made."""

    def obtain(number):
        if not (path := _CACHE / f"{kind}-{number}").exists():
            make(number, draft := path.with_suffix(f".{os.getpid()}"))
            draft.rename(path)
        return path

    _CACHE.mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool:  # Pillow lets go of the GIL
        return list(pool.map(obtain, numbers))
