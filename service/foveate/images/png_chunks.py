"""Finds the chunks of a PNG file, and makes small PNG files."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
OVERHEAD = 12
"""A chunk's length, type and CRC take this many bytes."""

_HEAD = struct.Struct(">I4s")
_HEADER = struct.Struct(">IIBB3x")


class Header(NamedTuple):
    """The IHDR chunk of a file that is not interlaced."""

    width: int
    height: int
    depth: int
    colour_type: int

    @classmethod
    def read(cls, data: bytes) -> "Header | None":
        """Returns None unless the file begins with just such a chunk, and its CRC is right."""
        start = len(SIGNATURE) + _HEAD.size
        if len(data) < start + _HEADER.size:
            return None
        header = cls(*_HEADER.unpack_from(data, start))
        return header if data.startswith(header.to_bytes()) else None

    def to_bytes(self) -> bytes:
        """Returns the start of the file, up to the end of this chunk."""
        return SIGNATURE + chunk(b"IHDR", _HEADER.pack(*self))

    @property
    def row_bytes(self) -> int:
        """The length of an inflated row, with the byte that names its filter."""
        return 1 + (self.width * self.depth * CHANNELS[self.colour_type] + 7) // 8


def chunk(kind: bytes, contents: bytes) -> bytes:
    return _HEAD.pack(len(contents), kind) + contents + zlib.crc32(kind + contents).to_bytes(4)


def write(header: Header, streams: Iterable[bytes], metadata: bytes = b"") -> bytes:
    """Makes a file with the whole chunks in `metadata`, and an IDAT chunk for each stream."""
    pixels = (chunk(b"IDAT", each) for each in streams)
    return b"".join([header.to_bytes(), metadata, *pixels, chunk(b"IEND", b"")])


def inflated_length(kind: bytes, whole_chunk: bytes, limit: int) -> int:
    """Says how long a chunk's compressed text or profile is, or `limit` if that is less."""
    after_name = whole_chunk[_HEAD.size :].partition(b"\0")[2]
    if kind in (b"zTXt", b"iCCP"):
        stream = after_name[1:]
    elif kind == b"iTXt" and any(after_name[:1]):
        stream = after_name[2:].split(b"\0", 2)[-1]  # a language and a translated name come first
    else:
        return 0
    try:
        return len(zlib.decompressobj().decompress(stream, limit))
    except zlib.error:
        return limit


def walk(pieces: Iterable[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """Yields each chunk's type, start and length of contents, with no need to join the pieces."""
    position, end, tail = len(SIGNATURE), 0, b""
    unpack, size = _HEAD.unpack_from, _HEAD.size
    for piece in pieces:
        start, end = end, end + len(piece)
        while position + size <= end:
            if position >= start:
                length, kind = unpack(piece, position - start)
            else:
                length, kind = unpack(tail[position - start :] + piece[:size])
            yield kind, position, length
            position += length + OVERHEAD
        tail = (tail + piece[-size:])[-size:]
