"""Finds the compressed pixels in a lossy WebP file, without decoding them.

It accepts only files that are laid out exactly as RFC 9649 says. libwebp judges all the others.
"""

import struct
from typing import NamedTuple

from foveate.images import exif
from foveate.images.geometry import Size

_RIFF = struct.Struct("<4sI4s")
_CHUNK = struct.Struct("<4sI")
_FRAME_TAG = struct.Struct("<B2x3sHH")
_START_CODE = b"\x9d\x01\x2a"
# The chunks of a still and opaque picture, in their order, and the flag that announces each.
_FLAGS = {b"VP8X": 0, b"ICCP": 0x20, b"VP8 ": 0, b"EXIF": 0x08, b"XMP ": 0x04}
_MAX_EXIF_BYTES = 1 << 16  # this bounds the search for the orientation


class LossyPicture(NamedTuple):
    size: Size
    orientation: int
    frame: memoryview
    """The pixels, as one key frame of VP8 video."""


def read_lossy(data: bytes) -> LossyPicture | None:
    chunks = _read_chunks(memoryview(data))
    if not (frame := chunks.get(b"VP8 ")) or not (size := _frame_size(frame)):
        return None
    if len(chunks) > 1 and bytes(chunks.get(b"VP8X", b"")) != _extended_header(chunks, size):
        return None
    exif_block, xmp = (bytes(chunks.get(kind, b"")) for kind in (b"EXIF", b"XMP "))
    if len(exif_block) > _MAX_EXIF_BYTES:
        return None
    return LossyPicture(size, exif.orientation(exif_block, [xmp]), frame)


def _read_chunks(data: memoryview) -> dict[bytes, memoryview]:
    """Returns no chunks at all unless the known ones, in their order, fill the file."""
    if data[: _RIFF.size] != _RIFF.pack(b"RIFF", max(len(data) - _CHUNK.size, 0), b"WEBP"):
        return {}
    chunks, position = {}, _RIFF.size
    for kind in _FLAGS:
        start = position + _CHUNK.size
        if start <= len(data):
            found, length = _CHUNK.unpack_from(data, position)
            if found == kind:
                chunks[kind] = data[start : start + length]
                position = start + length + length % 2
    return chunks if position == len(data) else {}


def _frame_size(frame: memoryview) -> Size | None:
    if len(frame) < _FRAME_TAG.size:
        return None
    flags, start_code, *sides = _FRAME_TAG.unpack_from(frame)
    width, height = (side & 0x3FFF for side in sides)  # the rest is a hint for scaling
    is_shown_key_frame = flags & 0b11001 == 0b10000  # the two bits between are its version
    return (
        (width, height)
        if is_shown_key_frame and start_code == _START_CODE and width * height
        else None
    )


def _extended_header(chunks: dict[bytes, memoryview], size: Size) -> bytes:
    """Returns what the VP8X chunk must hold."""
    flags = sum(_FLAGS[kind] for kind in chunks)
    return flags.to_bytes(4, "little") + b"".join((side - 1).to_bytes(3, "little") for side in size)
