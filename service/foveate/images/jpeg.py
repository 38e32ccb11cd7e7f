"""Reads a JPEG's markers, to learn whether it is whole and which decoder can be trusted with it.

A front end runs this on its event loop for every JPEG, so it reads no pixels and is bounded.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from foveate.errors import (
    CorruptImage,
    ImageTooLarge,
    RequestError,
    TruncatedImage,
    UnsupportedMedia,
)
from foveate.images import exif

END, SCAN = 0xD9, 0xDA
FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
NO_END = "The JPEG is cut off: it has no end marker."

_BASELINE, _PROGRESSIVE = 0xC0, 0xC2
_HUFFMAN_TABLE, _QUANTIZATION, _APP1, _ADOBE = 0xC4, 0xDB, 0xE1, 0xEE
# Those that begin a segment, and the end marker. libjpeg skips or refuses the rest.
_MARKERS = frozenset(range(0xC0, 0xFF)) - frozenset(range(0xD0, END))
_MARKER = re.compile(b"\xff[%b]" % bytes(sorted(_MARKERS)))
_SEGMENTS = _MARKERS - {END}
_HEAD = struct.Struct(">BBH").unpack_from
# These bound the time that a file can hold the event loop, or Python's lock.
_MAX_SEGMENTS = 4096
_MAX_STRAY_BYTES = 1 << 16
_SEARCH_STEP = 1 << 16
_END_REACH = 1 << 23
_FLAT_BYTES = 1 << 14  # a shorter stretch takes our decoder no more than a few milliseconds

Segment = tuple[int, int, int]
"""A marker, and where the bytes that follow its length start and end."""

# Keyed by each component's sampling factors.
_SAMPLINGS = {
    b"\x11": "grey",
    b"\x11\x11\x11": "4:4:4",
    b"\x21\x11\x11": "4:2:2",
    b"\x22\x11\x11": "4:2:0",
    b"\x12\x11\x11": "4:4:0",
}


class Frame(NamedTuple):
    """Holds what a front end must know of a JPEG to choose its decoder."""

    width: int
    height: int
    orientation: int
    sampling: str
    """This is empty unless a worker may decode the file: plain grey or YCbCr, in a usual coding."""
    progressive: bool = False


def read_frame(data: bytes) -> Frame:
    """Reads the header. A file with no end marker gets no sampling, so the CPU checks it."""
    frame, scan = _read_to_scan(data)
    # From the scan on, because an EXIF thumbnail has an end marker of its own.
    if data.rfind(b"\xff\xd9", max(scan, len(data) - _END_REACH)) < 0:
        return frame._replace(sampling="")
    return frame


def read_frame_from_ends(head: bytes, tail: bytes) -> Frame | None:
    """Does as `read_frame` from a file's two ends, or returns None if they can't tell."""
    if tail.rfind(b"\xff\xd9") >= 0:
        with suppress(RequestError):
            return _read_to_scan(head)[0]
    return None


def has_flat_area(chunks: Sequence[bytes]) -> bool:
    """Whether the scan has a long stretch of one colour, which shows as bytes that repeat.

    The first chunk must hold the whole header.
    """
    first = _read_to_scan(chunks[0])[1]
    for chunk in chunks:
        for at in range(first, len(chunk), _FLAT_BYTES):
            if chunk.find(chunk[at : at + 16], at + 1, at + 128) > 0:
                return True
        first = (first - len(chunk)) % _FLAT_BYTES
    return False


def segments(data: bytes) -> Iterator[Segment]:
    """Yields each whole segment, up to the end marker if there is one.

    To go on past a scan means searching its data, which is too slow for an event loop.
    """
    size, position, stray, in_header, count = len(data), 2, 0, True, 0
    while count < _MAX_SEGMENTS:
        start = position + 4
        prefix, marker, length = _HEAD(data, position) if start <= size else (0, 0, 0)
        if prefix == 0xFF and marker in _SEGMENTS:
            if (position := position + 2 + length) > size:
                return
            yield marker, start, position
            in_header, count = in_header and marker != SCAN, count + 1
        elif data.startswith(b"\xff\xd9", position):
            yield END, position + 2, position + 2
            return
        elif position + 2 >= size:
            return
        else:
            found = _MARKER.search(data, position + 1, position + _SEARCH_STEP + 1)
            skipped = found.start() - position if found else min(_SEARCH_STEP, size - position)
            position, stray = position + skipped, stray + skipped
            if in_header and stray >= _MAX_STRAY_BYTES:
                raise _no_picture()
    raise ImageTooLarge(f"The JPEG has more than {_MAX_SEGMENTS:,} segments.")


def _read_to_scan(data: bytes) -> tuple[Frame, int]:
    frame = exif_block = b""
    metadata: list[bytes] = []
    plain, has_tables, progressive, position = True, False, False, 2
    for marker, start, end in segments(data):
        if start != position + 4:
            plain = False
        position = end
        if marker == _HUFFMAN_TABLE:
            has_tables = True
        elif marker == _QUANTIZATION:
            plain &= data[start : start + 1] < b"\x10"  # 8-bit tables
        elif marker in FRAMES:
            if frame:
                raise CorruptImage("The JPEG declares its size twice.")
            frame, progressive = data[start:end], marker == _PROGRESSIVE
            plain &= progressive or marker == _BASELINE
        elif marker == SCAN:
            plain &= has_tables and (progressive or data[start : start + 1] == frame[5:6])
            return _describe(frame, exif.orientation(exif_block, metadata), plain, progressive), end
        elif marker == _APP1:
            if not exif_block and data.startswith(b"Exif\0\0", start):
                exif_block = data[start:end]
            elif len(metadata) < 4:
                metadata.append(data[start:end])
        elif marker == _ADOBE and data.startswith(b"Adobe", start):
            plain &= data[start + 11 : start + 12] == b"\x01"  # the YCbCr transform
        elif marker == END:
            raise _no_picture()
    raise TruncatedImage("The JPEG is cut off inside its header.")


def _describe(frame: bytes, orientation: int, plain: bool, progressive: bool) -> Frame:
    if len(frame) < 9:
        raise CorruptImage("The JPEG does not declare its size.")
    bits, height, width = struct.unpack_from(">BHH", frame)
    if width and not height:
        raise UnsupportedMedia(
            "This JPEG leaves its height to a DNL segment after its pixels, which is not supported."
        )
    if not width:
        raise CorruptImage(f"The JPEG declares a size of {width}x{height}.")
    if bits != 8:
        raise UnsupportedMedia(f"This is a {bits}-bit JPEG. Only 8-bit ones are supported.")
    sampling = _SAMPLINGS.get(frame[7::3], "") if plain and frame[6::3] != b"RGB" else ""
    return Frame(width, height, orientation, sampling, progressive)


def _no_picture() -> CorruptImage:
    return CorruptImage("The JPEG's header is damaged: no picture follows it.")
