"""Says which HEIC files the GPU's video decoder takes, and what it needs to know of each."""

import math
import struct
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

from foveate.decoders.base import Claim, DecoderSpec
from foveate.errors import RequestError
from foveate.images import hdr
from foveate.images.decode import read_size
from foveate.images.geometry import Box, Size
from foveate.images.heic_grid import Grid, Unusual, as_stream, read_grid, require
from foveate.images.readers.base import shrink_factor
from foveate.images.readers.heif_boxes import Property
from foveate.images.records import MAX_PIXELS
from foveate.images.upload import Upload

MAX_FILE_BYTES = 32 << 20
MAX_TILE_PIXELS = 72_000_000  # of all tiles together
TILE_SIDES = range(256, 1024 + 1, 64)
HEADER_BYTES = 256
"""The scratch memory holds this much for the kernel, and then the decoded tiles."""

LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)} | dict.fromkeys((2, 5, 6), (0.299, 0.114))
"""Red's and blue's, for each matrix that is taken, by its number in ITU-T H.273."""
UNSTATED = -1

_HARMLESS = {b"ispe", b"pixi", b"colr", b"hvcC", b"clli", b"mdcv", b"amve", b"pasp"}


class Layout(NamedTuple):
    """How decoded tiles become the picture. `struct Layout` in paint.cu begins with the same."""

    tile_width: int
    tile_height: int
    columns: int
    width: int
    """Of the upright part that is wanted, before it is shrunk by `factor`."""
    height: int
    factor: int
    x: int
    """Where its first pixel lies among the tiles. The next four give a step right, and down."""
    y: int
    right_x: int
    right_y: int
    down_x: int
    down_y: int
    matrix: int
    """UNSTATED leaves this and the range to the HEVC stream."""
    full_range: int

    @property
    def tile_bytes(self) -> int:
        """A decoded tile has a byte of luma for each pixel, and half as much chroma."""
        return self.tile_width * self.tile_height * 3 // 2


PAYLOAD_HEAD = struct.Struct(f"<{len(Layout._fields)}ii")
"""A payload has the layout, the number of tiles, each one's length in four bytes, and the tiles."""


class _View(NamedTuple):
    """A part of the grid, turned or mirrored. Each point or step is a complex number, x + y j."""

    size: Size
    origin: complex = 0
    right: complex = 1
    down: complex = 1j

    def at(self, x: int, y: int) -> complex:
        return self.origin + x * self.right + y * self.down

    def cut(self, box: Box) -> "_View":
        return self._replace(size=box.size, origin=self.at(box.left, box.top))

    def turned(self) -> "_View":
        """Turns it by a quarter, against the clock."""
        width, height = self.size
        return _View((height, width), self.at(width - 1, 0), self.down, -self.right)

    def mirrored(self, sideways: bool) -> "_View":
        if sideways:
            return self._replace(origin=self.at(self.size[0] - 1, 0), right=-self.right)
        return self._replace(origin=self.at(0, self.size[1] - 1), down=-self.down)


def claim(upload: Upload, box: Box | None = None) -> Claim | None:
    if upload.size > MAX_FILE_BYTES:
        return None
    try:
        grid = read_grid(data := upload.whole())
        require(all(side in TILE_SIDES for side in grid.tile_size))
        require(len(grid.tiles) * math.prod(grid.tile_size) <= MAX_TILE_PIXELS)
        view, colours = _upright(grid), _colours(grid)
        require(read_size(data, "HEIF") == view.size)  # it refuses what the CPU's reader does
        box = box and box.clipped(view.size)
    except (Unusual, RequestError, struct.error):
        return None

    layout, tiles = _arrange(grid, view.cut(box) if box else view, colours)
    tiles[0] = grid.parameter_sets + tiles[0]
    streams = [as_stream(tile) for tile in tiles]
    lengths = [sum(map(len, stream)) for stream in streams]
    head = PAYLOAD_HEAD.pack(*layout, len(tiles)) + struct.pack(f"<{len(tiles)}I", *lengths)
    is_huge = math.prod(view.size) > MAX_PIXELS
    return Claim(
        math.ceil(layout.width / layout.factor),
        math.ceil(layout.height / layout.factor),
        orientation=1,
        payload=[head, *chain.from_iterable(streams)],
        scratch_bytes=HEADER_BYTES + len(tiles) * layout.tile_bytes,
        slow=is_huge,
        full_size=view.size if is_huge else None,
        box=box,
    )


def _upright(grid: Grid) -> _View:
    """Takes only even edges, since at an odd one libheif interpolates the colours."""
    require(all(kind in _HARMLESS for kind, _ in grid.tile_properties))
    require(not any(side % 2 for side in grid.size))
    view = _View(grid.size)
    for kind, contents in grid.properties:
        if kind == b"irot":
            for _ in range(struct.unpack("B", contents)[0] % 4):
                view = view.turned()
        elif kind == b"imir":
            view = view.mirrored(sideways=struct.unpack("B", contents)[0] % 2)
        elif kind == b"clap":
            view = view.cut(_clean_aperture(contents, view.size))
        else:
            require(kind in _HARMLESS)
    return view


def _clean_aperture(contents: memoryview, size: Size) -> Box:
    """Four fractions give the crop's width, its height and how far it lies off centre."""
    parts = struct.unpack(">8i", contents)
    require(min(parts[1::2]) > 0 and max(map(abs, parts)) < 1 << 16)  # libheif rounds larger ones
    width, height, right, down = map(Fraction, parts[::2], parts[1::2])
    left, top = (size[0] - width) / 2 + right, (size[1] - height) / 2 + down
    edges = left, top, left + width, top + height
    require(not any(edge % 2 for edge in edges))
    box = Box(*map(int, edges))
    require(0 <= box.left < box.right <= size[0] and 0 <= box.top < box.bottom <= size[1])
    return box


def _colours(grid: Grid) -> tuple[int, int]:
    """Returns the matrix and the range. The grid's word on them counts before its tiles'."""
    stated = _stated_colours(grid.properties) + _stated_colours(grid.tile_properties)
    return stated[0] if stated else (UNSTATED, UNSTATED)


def _stated_colours(properties: list[Property]) -> list[tuple[int, int]]:
    stated = []
    for contents in (each for kind, each in properties if kind == b"colr"):
        if bytes(contents[:4]) == b"nclx":
            primaries, transfer, matrix, flags = struct.unpack(">4xHHHB", contents)
            coding = hdr.Coding(primaries, transfer)
            require(matrix in LUMA_SHARES and (primaries, transfer, matrix) != (2, 2, 2))
            stated.append((matrix, flags >> 7))
        else:
            coding = hdr.coding_of_profile(bytes(contents[4:]))
        require(not coding.is_hdr and len(stated) <= 1)
    return stated


def _arrange(
    grid: Grid, view: _View, colours: tuple[int, int]
) -> tuple[Layout, list[list[memoryview]]]:
    """Keeps only the tiles that the view touches."""
    width, height = grid.tile_size
    corners = view.origin, view.at(view.size[0] - 1, view.size[1] - 1)
    left, right = sorted(int(corner.real) // width for corner in corners)
    top, bottom = sorted(int(corner.imag) // height for corner in corners)
    columns, rows = range(left, right + 1), range(top, bottom + 1)
    tiles = [grid.tiles[row * grid.columns + column] for row in rows for column in columns]
    steps = view.origin - complex(left * width, top * height), view.right, view.down
    numbers = (int(part) for step in steps for part in (step.real, step.imag))
    fields = width, height, len(columns), *view.size, shrink_factor(view.size), *numbers, *colours
    return Layout._make(fields), tiles


# The driver serves about one tile at a time, so more slots would only cost CPU time.
SPEC = DecoderSpec("nvdec-heic", "HEIF", claim, slots=3, max_batch=1, gather=0)
