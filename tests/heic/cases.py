"""The files that the HEIC decoder is tested on, both on the CPU and on a GPU."""

import functools

import numpy as np

from bench import heic_files
from bench.heic_files import as_grid, crop, nclx
from bench.jpeg_files import scene
from foveate.images.geometry import Box

TILE, SIZE = 256, (700, 402)
FULL = nclx(6, True)


@functools.cache
def planes(seed):
    """Gives a tile's Y, Cb and Cr. Each square of four pixels has one Cb and one Cr."""
    levels = scene(TILE, TILE, seed)
    levels[..., 1:] = levels[::2, ::2, 1:].repeat(2, 0).repeat(2, 1)
    return levels


@functools.cache
def lossless_tiles(matrix=6, full_range=True):
    """The matrix and the range go into the HEVC stream."""
    options = {"matrix_coefficients": matrix, "full_range_flag": int(full_range), "chroma": 420}
    return [heic_files.saved(planes(seed), "YCbCr", 0, quality=-1, **options) for seed in range(5)]


def grid(*properties, size=SIZE, on_tiles=()):
    return as_grid(lossless_tiles(), size, properties, on_tiles)


def _huge(size, *boxes):
    file = grid(FULL, (b"irot", b"\3"), size=size)
    return [(file, box) for box in (None, *boxes)]


_TURNS = [(b"irot", bytes([quarters])) for quarters in range(4)]
_MIRRORS = [(b"imir", bytes([axis])) for axis in range(2)]
_CROP = Box(260, 10, 400, 390)

# Each gives files, with the box that is asked of each.
TAKEN = {
    "colours": lambda: [
        (grid(nclx(matrix, full_range)), None)
        for matrix in (1, 2, 5, 6, 9)
        for full_range in (False, True)
    ],
    "colours of the tiles": lambda: [
        (grid(*own, on_tiles=[nclx(1, False)]), None) for own in ([], [FULL])
    ],
    "turns and mirrors": lambda: [
        (grid(FULL, turn, *mirror), None)
        for turn in _TURNS
        for mirror in ([], _MIRRORS[:1], _MIRRORS[1:])
    ],
    "crops": lambda: [
        (grid(FULL, crop(SIZE, _CROP), _TURNS[1], _MIRRORS[1]), None),
        (grid(FULL, _TURNS[3], crop(SIZE[::-1], _CROP)), None),
    ],
    "24 megapixels": lambda: _huge((5712, 4284), Box(701, 1003, 1200, 9000), Box(1, 2, 4284, 5711)),
}
# These need NVDEC, since only it reads the stream.
TAKEN_ON_A_GPU = TAKEN | {
    "colours of the stream": lambda: [
        (as_grid(lossless_tiles(*colours), SIZE), None) for colours in ((6, True), (1, False))
    ],
    "48 and 67 megapixels": lambda: [
        (as_grid([heic_files.saved(scene(512, 512))], size, [FULL]), None)
        for size in ((8064, 6048), (8194, 8192))
    ],
    "sizes of tile": lambda: [
        (heic_files.saved(scene(1100, 1030), tile_size=side), None) for side in (256, 640, 1024)
    ],
}


def frame(width, height):
    return heic_files.saved(scene(width, height), tile_size=0)


def half_a_frame():
    """The slice is sound, but it ends cleanly halfway down the tile."""
    return b"mdat".join([frame(256, 256).split(b"mdat")[0], frame(256, 128).split(b"mdat")[1]])


def another_size_than_stated(side=320):
    stated, real = (b"ispe" + bytes(4) + each.to_bytes(4) * 2 for each in (256, side))
    return frame(side, side).replace(real, stated)


def assert_as_the_cpu(requests, results):
    for index, (request, pixels) in enumerate(zip(requests, results, strict=True)):
        assert pixels is not None, f"file {index} was declined"
        expected = heic_files.cpu_bgr(*request)
        assert pixels.shape == expected.shape
        assert np.abs(pixels.astype(np.int16) - expected).max() <= 1, f"file {index} differs"
