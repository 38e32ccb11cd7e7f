"""Says which HEIC files the GPU's video decoder takes, and what it needs to know of each."""

import math
import struct
from itertools import chain
from typing import NamedTuple

from foveate.decoders.base import Claim, DecoderSpec
from foveate.errors import RequestError
from foveate.images.decode import read_size
from foveate.images.geometry import Box
from foveate.images.heif import libde265
from foveate.images.heif.grid import Grid, as_stream, read_grid
from foveate.images.heif.unusual import Unusual, require
from foveate.images.heif.view import View
from foveate.images.readers.base import shrink_factor
from foveate.images.records import MAX_PIXELS
from foveate.images.upload import Upload

MAX_FILE_BYTES = 32 << 20
HEADER_BYTES = 256
"""The scratch memory holds this much for the kernel, and then the decoded tiles."""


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


def claim(upload: Upload, box: Box | None = None) -> Claim | None:
    if upload.size > MAX_FILE_BYTES:
        return None
    try:
        grid = read_grid(data := upload.whole())
        view = grid.view
        # What the CPU refuses by its headers must not reach NVDEC, which is more lenient.
        require(read_size(data, "HEIF") == view.size)
        require(libde265.can_read(grid.parameter_sets, grid.tile_size))
        box = box and box.clipped(view.size)
    except (Unusual, RequestError):
        return None

    layout, tiles = _arrange(grid, view.cut(box) if box else view)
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


def _arrange(grid: Grid, view: View) -> tuple[Layout, list[list[memoryview]]]:
    """Keeps only the tiles that the view touches."""
    width, height = grid.tile_size
    rows, columns = grid.under(view)
    tiles = [grid.tiles[row * grid.columns + column] for row in rows for column in columns]
    steps = view.origin - complex(columns[0] * width, rows[0] * height), view.right, view.down
    numbers = (int(part) for step in steps for part in (step.real, step.imag))
    fields = width, height, len(columns), *view.size, shrink_factor(view.size), *numbers
    return Layout._make(fields + grid.colours), tiles


# The driver serves about one tile at a time, so more slots would only cost CPU time.
SPEC = DecoderSpec("nvdec-heic", "HEIF", claim, slots=3, max_batch=1, gather=0)
