"""Reads a HEIC file whose main picture is a grid of HEVC frames, as phones write it."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from foveate.images.geometry import Size
from foveate.images.readers.heif_boxes import Property, associations, boxes, primary_properties

# These bound the time that reading takes.
MAX_META_BYTES = 64 << 10
MAX_TILES = 512
MAX_UNITS_IN_TILE = 16

_FLAGS = 4  # a "full box" begins with its version and flags
# The types of NAL unit, which is HEVC's word for a packet.
_IDR_SLICES, _PARAMETER_SETS, _REMARKS = (19, 20), (32, 33, 34), (35, 39, 40)
_ALPHA = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")


class Unusual(Exception):
    """The file is damaged, or is not laid out as a phone's."""


class Grid(NamedTuple):
    size: Size
    """Before any turn or crop. The last tiles may reach past it."""
    columns: int
    tile_size: Size
    tiles: list[list[memoryview]]
    """Each tile's slices, row by row. A slice is a NAL unit that holds pixels."""
    parameter_sets: list[memoryview]
    properties: list[Property]
    tile_properties: list[Property]
    """Every tile has the same."""


def require(condition: object) -> None:
    if not condition:
        raise Unusual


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
    meta = _by_type(contents[_FLAGS:])
    primary = int.from_bytes(meta[b"pitm"][_FLAGS:])
    kinds, properties = _item_types(meta[b"iinf"]), _item_properties(meta[b"iprp"])
    contents_of = _item_contents(meta[b"iloc"], (file, meta.get(b"idat", file[:0])))
    (items,) = _sources_of(primary, meta[b"iref"])
    require(kinds[primary] == b"grid" and all(kinds[item] == b"hvc1" for item in items))

    version, last_row, last_column, width, height = struct.unpack(">HBBHH", contents_of[primary])
    rows, columns = last_row + 1, last_column + 1
    require(version == 0 and len(set(items)) == len(items) == rows * columns <= MAX_TILES)
    shared = properties[items[0]]
    require(all(properties[item] == shared for item in items))
    (configuration,) = (each for kind, each in shared if kind == b"hvcC")
    tile_size = _stated_size(shared)
    require(_stated_size(properties[primary]) == (width, height))
    require(0 < width <= columns * tile_size[0] and 0 < height <= rows * tile_size[1])
    tiles = [_slices(contents_of[item]) for item in items]
    parameter_sets = _parameter_sets(configuration)
    return Grid(
        (width, height), columns, tile_size, tiles, parameter_sets, properties[primary], shared
    )


def _by_type(contents: memoryview) -> dict[bytes, memoryview]:
    children = list(boxes(contents))
    require(len(by_type := dict(children)) == len(children))
    return by_type


def _stated_size(properties: list[Property]) -> Size:
    (contents,) = (each for kind, each in properties if kind == b"ispe")
    return struct.unpack(">4xII", contents)


def _item_types(information: memoryview) -> dict[int, bytes]:
    require(information[0] == 0)
    stated = (each for kind, each in boxes(information[_FLAGS + 2 :]) if kind == b"infe")
    entries = [struct.unpack_from(">B3xHH4s", each) for each in stated]
    require(len(entries) == int.from_bytes(information[_FLAGS : _FLAGS + 2]))
    require(all(version == 2 and not protection for version, _, protection, _ in entries))
    require(len(kinds := {item: kind for _, item, _, kind in entries}) == len(entries))
    return kinds


def _item_properties(contents: memoryview) -> dict[int, list[Property]]:
    parts = _by_type(contents)
    every = list(boxes(parts[b"ipco"]))
    require(not any(bytes(each[_FLAGS:]).startswith(_ALPHA) for k, each in every if k == b"auxC"))
    properties: dict[int, list[Property]] = defaultdict(list)
    for item, numbers in associations(parts[b"ipma"]):
        properties[item] += [every[number - 1] for number in numbers if number]
    return properties


def _sources_of(item: int, references: memoryview) -> Iterator[tuple[int, ...]]:
    """Yields the lists of items from which `item` is derived."""
    require(references[0] == 0)
    for kind, contents in boxes(references[_FLAGS:]):
        origin, count = struct.unpack_from(">HH", contents)
        if kind == b"dimg" and origin == item:
            yield struct.unpack_from(f">{count}H", contents, 4)


def _item_contents(locations: memoryview, places: tuple[memoryview, ...]) -> dict[int, memoryview]:
    """Each item must lie in one piece. `places` are the file and its `idat` box."""
    version, sizes, more_sizes, count = struct.unpack_from(">B3xBBH", locations)
    require(version <= 1 and more_sizes % 16 == 0)
    entry = struct.Struct(f"2s{2 * version}s2s{more_sizes // 16}s2s{sizes // 16}s{sizes % 16}s")
    contents = {}
    for position in range(8, 8 + count * entry.size, entry.size):
        item, method, other_file, base, parts, offset, length = (
            int.from_bytes(each) for each in entry.unpack_from(locations, position)
        )
        require(item not in contents and parts == 1 and not other_file)
        contents[item] = places[method][base + offset :][:length]
        require(len(contents[item]) == length)
    require(sum(map(len, contents.values())) <= len(places[0]))  # or they overlap
    return contents


def _parameter_sets(configuration: memoryview) -> list[memoryview]:
    version, chroma, luma_bits, chroma_bits, sizes, arrays = struct.unpack_from(
        ">B15xBBB2xBB", configuration
    )
    is_8_bit_420 = (chroma & 3, luma_bits & 7, chroma_bits & 7) == (1, 0, 0)
    require(version == 1 and is_8_bit_420 and sizes & 3 == 3)
    units, position = [], 23
    for _ in range(arrays):
        count, length = struct.unpack_from(">xHH", configuration, position)
        units.append(configuration[position + 5 :][:length])
        require(count == 1 and len(units[-1]) == length)
        position += 5 + length
    units = _only(_PARAMETER_SETS, units)
    require(tuple(unit[0] >> 1 for unit in units) == _PARAMETER_SETS)
    return units


def _slices(tile: memoryview) -> list[memoryview]:
    units: list[memoryview] = []
    while tile:
        length = int.from_bytes(tile[:4])
        require(4 + length <= len(tile) and len(units) < MAX_UNITS_IN_TILE)
        units.append(tile[4 : 4 + length])
        tile = tile[4 + length :]
    return _only(_IDR_SLICES, units)


def _only(types: tuple[int, ...], units: list[memoryview]) -> list[memoryview]:
    """Drops the units that say nothing of the pixels. The rest must be of the first layer."""
    kept = [unit for unit in units if unit[0] >> 1 not in _REMARKS]
    require(kept and all(unit[0] / 2 in types and unit[1] == 1 for unit in kept))
    return kept
