"""Finds what an AVIF or HEIC file states of its main picture, and its libraries don't pass on."""

import itertools
import struct
from collections.abc import Iterator

from foveate.errors import ImageTooLarge

_MAX_BOXES = 10_000
FLAGS = 4  # a "full box" begins with its version and flags

Property = tuple[bytes, memoryview]
"""A box's type and its contents."""


def primary_properties(data: bytes) -> list[Property]:
    """Returns the main picture's properties in order. A bare animation has none."""
    top = dict(boxes(memoryview(data)))
    if b"meta" not in top:
        return []
    meta = dict(boxes(top[b"meta"][FLAGS:]))
    if b"pitm" not in meta or b"iprp" not in meta:
        return []
    primary = int.from_bytes(meta[b"pitm"][FLAGS:])
    children = list(boxes(meta[b"iprp"]))
    properties = list(boxes(dict(children)[b"ipco"]))
    tables = (contents for kind, contents in children if kind == b"ipma")
    for item, numbers in itertools.chain.from_iterable(map(associations, tables)):
        if item == primary:
            return [properties[number - 1] for number in numbers if number]
    return []


def boxes(data: memoryview) -> Iterator[Property]:
    """Yields each box's type and contents, up to a limit: libheif has none for the top level."""
    position = 0
    for _ in range(_MAX_BOXES + 1):
        start = position + 8
        if start > len(data):
            return
        length, kind = struct.unpack_from(">I4s", data, position)
        if length == 1:  # a 64-bit length follows
            length, start = int.from_bytes(data[start : start + 8]), start + 8
        position = position + length if length else len(data)
        yield kind, data[start:position]
    raise ImageTooLarge(f"The file has more than {_MAX_BOXES:,} boxes. Save the picture again.")


def associations(table: memoryview) -> Iterator[tuple[int, list[int]]]:
    """Yields each item with its properties' numbers, less the bit that marks one as essential."""
    version, flags, items = struct.unpack_from(">B2xBI", table)
    head = struct.Struct(">IB" if version else ">HB")
    code, mask = ("H", 0x7FFF) if flags & 1 else ("B", 0x7F)
    position = 8
    for _ in range(min(items, _MAX_BOXES)):
        item, count = head.unpack_from(table, position)
        numbers = struct.Struct(f">{count}{code}")
        yield item, [each & mask for each in numbers.unpack_from(table, position + head.size)]
        position += head.size + numbers.size
