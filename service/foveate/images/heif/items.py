"""Finds the items of a HEIC file. An item is a coded frame, a grid of frames or some metadata."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from foveate.images.geometry import Size
from foveate.images.heif.boxes import FLAGS, Property, associations, boxes

_ALPHA = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")


class Reference(NamedTuple):
    kind: bytes
    """With `dimg` the origin is made from the targets. With `auxl` it adds a channel to them."""
    origin: int
    targets: tuple[int, ...]


def properties(container: memoryview) -> dict[int, list[Property]]:
    """Reads an `iprp` box, which describes each item."""
    parts = list(boxes(container))
    every = list(boxes(dict(parts)[b"ipco"]))
    by_item: dict[int, list[Property]] = defaultdict(list)
    for table in (contents for kind, contents in parts if kind == b"ipma"):
        for item, numbers in associations(table):
            by_item[item] += [every[number - 1] for number in numbers if number]
    return by_item


def stated_size(properties: list[Property]) -> Size:
    return struct.unpack(">4xII", dict(reversed(properties))[b"ispe"])  # the first one counts


def is_alpha(properties: list[Property]) -> bool:
    """Whether the item is another's transparency."""
    names = (bytes(each[FLAGS:]) for kind, each in properties if kind == b"auxC")
    return any(name.startswith(_ALPHA) for name in names)


def references(table: memoryview) -> Iterator[Reference]:
    """Reads an `iref` box."""
    code = "I" if table[0] else "H"
    head = struct.Struct(f">{code}H")
    for kind, contents in boxes(table[FLAGS:]):
        origin, count = head.unpack_from(contents)
        yield Reference(kind, origin, struct.unpack_from(f">{count}{code}", contents, head.size))


def pieces(
    file: memoryview, meta: dict[bytes, memoryview]
) -> Iterator[tuple[int, Iterator[memoryview]]]:
    """Yields each item with the pieces of its contents, which lie in the file or its `idat` box."""
    table, places = meta[b"iloc"], (file, meta.get(b"idat", file[:0]))
    version, sizes, more_sizes = struct.unpack_from(">B3xBB", table)
    wide = 4 if version > 1 else 2
    head = struct.Struct(f"{wide}s{2 if version else 0}s2s{more_sizes // 16}s2s")
    piece = struct.Struct(f"{more_sizes % 16 if version else 0}x{sizes // 16}s{sizes % 16}s")

    def read(method: int, base: int, entries: memoryview) -> Iterator[memoryview]:
        for offset, length in piece.iter_unpack(entries):
            start = base + int.from_bytes(offset)
            yield _exactly(places[method][start:], int.from_bytes(length))

    position = 6 + wide
    for _ in range(int.from_bytes(table[6:position])):
        item, method, _, base, count = map(int.from_bytes, head.unpack_from(table, position))
        entries = _exactly(table[position + head.size :], count * piece.size)
        yield item, read(method, base, entries)
        position += head.size + len(entries)


def parameter_sets(configuration: memoryview) -> Iterator[memoryview]:
    """Reads an `hvcC` box. A parameter set is a NAL unit that says how frames are coded."""
    position = 23
    for _ in range(configuration[position - 1]):
        (count,), position = struct.unpack_from(">xH", configuration, position), position + 3
        for _ in range(count):
            (length,) = struct.unpack_from(">H", configuration, position)
            yield _exactly(configuration[position + 2 :], length)
            position += 2 + length


def nal_units(frame: memoryview) -> Iterator[memoryview]:
    """A NAL unit is HEVC's word for a packet."""
    while frame:
        yield (unit := _exactly(frame[4:], int.from_bytes(frame[:4])))
        frame = frame[4 + len(unit) :]


def _exactly(data: memoryview, length: int) -> memoryview:
    if len(data) < length:
        raise ValueError("a part of it is truncated")
    return data[:length]
