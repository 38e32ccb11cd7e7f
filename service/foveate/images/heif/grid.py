"""Reads a HEIC file whose main picture is a grid of HEVC frames, as phones write it."""

import math
import struct
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from foveate.images.geometry import Size
from foveate.images.heif import colours, items
from foveate.images.heif.boxes import FLAGS, boxes, primary_properties
from foveate.images.heif.unusual import Unusual, require
from foveate.images.heif.view import View, upright

MAX_TILE_PIXELS = 72_000_000  # of all tiles together
TILE_SIDES = range(256, 1024 + 1, 64)
# These bound the time that reading takes.
MAX_META_BYTES = 64 << 10
MAX_TILES = 512
MAX_UNITS_IN_TILE = 16

# The types of NAL unit.
_IDR_SLICES, _PARAMETER_SETS, _REMARKS = (19, 20), (32, 33, 34), (35, 39, 40)


class Grid(NamedTuple):
    view: View
    """The upright picture. The last tiles may reach past it."""
    columns: int
    tile_size: Size
    tiles: list[list[memoryview]]
    """Each tile's slices, row by row. A slice is a NAL unit that holds pixels."""
    parameter_sets: list[memoryview]
    colours: colours.Colours

    def under(self, view: View) -> tuple[range, range]:
        """Gives the rows and the columns of the tiles that the view touches."""
        width, height = self.tile_size
        corners = view.origin, view.at(view.size[0] - 1, view.size[1] - 1)
        left, right = sorted(int(corner.real) // width for corner in corners)
        top, bottom = sorted(int(corner.imag) // height for corner in corners)
        return range(top, bottom + 1), range(left, right + 1)


def read_grid(data: bytes) -> Grid:
    """Raises `Unusual` for any other file."""
    try:
        return _read_grid(memoryview(data))
    except (LookupError, ValueError, struct.error):
        raise Unusual from None


def only_frame(data: bytes) -> list[memoryview]:
    """Gives the NAL units of a file that holds one frame and nothing else."""
    configuration = dict(primary_properties(data))[b"hvcC"]
    return _parameter_sets(configuration) + _slices(_by_type(memoryview(data))[b"mdat"])


def as_stream(units: list[memoryview]) -> list[bytes | memoryview]:
    """A video decoder finds each NAL unit by the start code that this puts before it."""
    return [part for unit in units for part in (b"\0\0\1", unit)]


def _read_grid(file: memoryview) -> Grid:
    ((kind, contents),) = (box for box in boxes(file) if box[0] in (b"meta", b"moov"))
    require(kind == b"meta" and len(contents) <= MAX_META_BYTES)  # a video has a `moov`
    meta = _by_type(contents[FLAGS:])
    primary = int.from_bytes(meta[b"pitm"][FLAGS:])
    kinds, properties = _item_types(meta[b"iinf"]), items.properties(meta[b"iprp"])
    contents_of = _item_contents(file, meta)
    references = items.references(meta[b"iref"])
    (sources,) = (each.targets for each in references if each[:2] == (b"dimg", primary))
    require(kinds[primary] == b"grid" and all(kinds[item] == b"hvc1" for item in sources))
    require(not any(map(items.is_alpha, properties.values())))

    version, last_row, last_column, width, height = struct.unpack(">HBBHH", contents_of[primary])
    rows, columns = last_row + 1, last_column + 1
    require(version == 0 and len(set(sources)) == len(sources) == rows * columns <= MAX_TILES)
    own, shared = properties[primary], properties[sources[0]]
    require(all(properties[item] == shared for item in sources))
    (configuration,) = (each for kind, each in shared if kind == b"hvcC")
    tile_size = items.stated_size(shared)
    require(all(side in TILE_SIDES for side in tile_size))
    require(len(sources) * math.prod(tile_size) <= MAX_TILE_PIXELS)
    require(items.stated_size(own) == (width, height))
    require(0 < width <= columns * tile_size[0] and 0 < height <= rows * tile_size[1])
    return Grid(
        upright((width, height), own, shared),
        columns,
        tile_size,
        [_slices(contents_of[item]) for item in sources],
        _parameter_sets(configuration),
        colours.stated(own, shared),
    )


def _by_type(contents: memoryview) -> dict[bytes, memoryview]:
    children = list(boxes(contents))
    require(len(by_type := dict(children)) == len(children))
    return by_type


def _item_types(information: memoryview) -> dict[int, bytes]:
    require(information[0] == 0)
    stated = (each for kind, each in boxes(information[FLAGS + 2 :]) if kind == b"infe")
    entries = [struct.unpack_from(">B3xHH4s", each) for each in stated]
    require(len(entries) == int.from_bytes(information[FLAGS : FLAGS + 2]))
    require(all(version == 2 and not protection for version, _, protection, _ in entries))
    require(len(kinds := {item: kind for _, item, _, kind in entries}) == len(entries))
    return kinds


def _item_contents(file: memoryview, meta: dict[bytes, memoryview]) -> dict[int, memoryview]:
    """Each item must lie in one piece."""
    contents = {}
    for item, (piece,) in items.pieces(file, meta):
        require(item not in contents)
        contents[item] = piece
    require(sum(map(len, contents.values())) <= len(file))  # or they overlap
    return contents


def _parameter_sets(configuration: memoryview) -> list[memoryview]:
    version, chroma, luma_bits, chroma_bits, sizes = struct.unpack_from(
        ">B15xBBB2xB", configuration
    )
    is_8_bit_420 = (chroma & 3, luma_bits & 7, chroma_bits & 7) == (1, 0, 0)
    require(version == 1 and is_8_bit_420 and sizes & 3 == 3)
    units = _only(_PARAMETER_SETS, items.parameter_sets(configuration))
    require(tuple(unit[0] >> 1 for unit in units) == _PARAMETER_SETS)
    return units


def _slices(tile: memoryview) -> list[memoryview]:
    return _only(_IDR_SLICES, items.nal_units(tile))


def _only(types: tuple[int, ...], units: Iterator[memoryview]) -> list[memoryview]:
    """Drops the units that say nothing of the pixels. The rest must be of the first layer."""
    require(len(every := list(islice(units, MAX_UNITS_IN_TILE + 1))) <= MAX_UNITS_IN_TILE)
    kept = [unit for unit in every if unit[0] >> 1 not in _REMARKS]
    require(kept and all(unit[0] / 2 in types and unit[1] == 1 for unit in kept))
    return kept
