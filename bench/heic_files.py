"""Files for the HEIC decoder on NVDEC, and what the CPU makes of them."""

import io
import struct
from itertools import cycle, islice

import numpy as np
import pillow_heif
from PIL import Image

from bench import fuzzing
from foveate.decoders import heic
from foveate.images.heif.boxes import primary_properties
from foveate.images.upload import Upload

pillow_heif.register_heif_opener()  # only by way of Pillow does it save YCbCr


def claim(file, box=None):
    return heic.claim(Upload([file]), box)


def cpu_bgr(file, box=None):
    return fuzzing.cpu_bgr(file, "HEIF", box)


def saved(pixels, mode="RGB", tile_size=512, preset="ultrafast", **options):
    picture, file = Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes()), io.BytesIO()
    picture.save(file, "HEIF", tile_size=tile_size, enc_params={"preset": preset}, **options)
    return file.getvalue()


def nclx(matrix, full_range, transfer=13):
    return b"colr", b"nclx" + struct.pack(">HHHB", 1, transfer, matrix, full_range << 7)


def crop(size, box):
    off_centre = box.left + box.right - size[0], 2, box.top + box.bottom - size[1], 2
    return b"clap", struct.pack(">8i", box.size[0], 1, box.size[1], 1, *off_centre)


def _box(kind, *parts):
    contents = b"".join(parts)
    return struct.pack(">I4s", 8 + len(contents), kind) + contents


def as_grid(tiles, size, properties=(), tile_properties=(), predicted=()):
    """Joins HEIC files of one size, row by row, and repeats them until they fill `size`.

    Each pair in `predicted` is an item and the one that it is said to build on.
    """
    shared = [each for each in primary_properties(tiles[0]) if each[0] != b"colr"]
    tile_size = struct.unpack(">4xII", dict(shared)[b"ispe"])
    shared += tile_properties
    columns, rows = (-(-side // tile) for side, tile in zip(size, tile_size, strict=True))
    items = range(2, 2 + columns * rows)  # the grid is item 1
    bodies = [struct.pack(">HBBHH", 0, rows - 1, columns - 1, *size)]
    bodies += islice(cycle(tile.partition(b"mdat")[2] for tile in tiles), len(items))

    own = [(b"ispe", struct.pack(">4xII", *size)), *properties]
    numbers = bytes(range(0x81, 0x81 + len(own) + len(shared)))  # the top bit means essential
    links = [(1, numbers[: len(own)]), *((item, numbers[len(own) :]) for item in items)]
    kinds = [(1, b"grid"), *((item, b"hvc1") for item in items)]
    start = _box(b"ftyp", b"heic\0\0\0\0mif1heic")
    offsets = np.cumsum([len(start) + 8, *map(len, bodies)])
    places = zip([1, *items], offsets, map(len, bodies), strict=False)
    meta = (
        _box(b"hdlr", bytes(8), b"pict", bytes(13)),
        _box(b"pitm", struct.pack(">4xH", 1)),
        _box(
            b"iinf",
            struct.pack(">4xH", len(kinds)),
            *(_box(b"infe", struct.pack(">B3xH2x4sx", 2, *each)) for each in kinds),
        ),
        _box(
            b"iref",
            bytes(4),
            _box(b"dimg", struct.pack(f">{len(items) + 2}H", 1, len(items), *items)),
            *(_box(b"pred", struct.pack(">3H", item, 1, base)) for item, base in predicted),
        ),
        _box(
            b"iprp",
            _box(b"ipco", *(_box(*each) for each in own + shared)),
            _box(
                b"ipma",
                struct.pack(">4xI", len(links)),
                *(struct.pack(">HB", item, len(its)) + its for item, its in links),
            ),
        ),
        _box(
            b"iloc",
            struct.pack(">4xBxH", 0x44, len(bodies)),
            *(struct.pack(">H2xHII", item, 1, *place) for item, *place in places),
        ),
    )
    return start + _box(b"mdat", *bodies) + _box(b"meta", bytes(4), *meta)
