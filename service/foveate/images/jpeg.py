"""Reads a JPEG's markers, to learn whether it is whole and which decoder can be trusted with it.

The hardware decoder reports success on half a file and on colours that it gets wrong, so both
must be known before it sees the file.
"""

import re
import struct
from typing import NamedTuple

from PIL import ExifTags, Image

from foveate.errors import CorruptImage, TruncatedImage, UnsupportedMedia

_BASELINE, _HUFFMAN_TABLE, _END, _SCAN, _QUANTIZATION = 0xC0, 0xC4, 0xD9, 0xDA, 0xDB
_APP1, _ADOBE = 0xE1, 0xEE
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([1-8])')
# These two bound the time that a header can hold the event loop.
_MAX_SEGMENTS = 4096
_MAX_GAP = 1 << 12

# Keyed by each component's sampling factors.
_SAMPLINGS = {
    b"\x11": "grey",
    b"\x11\x11\x11": "4:4:4",
    b"\x21\x11\x11": "4:2:2",
    b"\x22\x11\x11": "4:2:0",
    b"\x12\x11\x11": "4:4:0",
}


class Frame(NamedTuple):
    """What a front end must know of a JPEG to choose its decoder."""

    width: int
    height: int
    orientation: int
    sampling: str
    """Empty unless the file is baseline grey or YCbCr in one scan, with nothing unusual."""


class JpegHeader(NamedTuple):
    width: int
    height: int
    orientation: int
    plain: bool
    """Whether it has a `Frame.sampling` that the JPEG hardware takes."""


def read_header(data: bytes) -> JpegHeader:
    width, height, orientation, sampling = read_frame(data)
    return JpegHeader(width, height, orientation, sampling not in ("", "4:4:0"))


def read_frame(data: bytes) -> Frame:
    frame = b""
    metadata = []
    seen = set()
    plain = True
    position = 2
    for _ in range(_MAX_SEGMENTS):
        found = _MARKER.search(data, position, position + _MAX_GAP)
        if found is None and position + _MAX_GAP >= len(data):
            raise TruncatedImage("The JPEG is cut off inside its header.")
        if found is None or (marker := found[1][0]) == _END:
            break
        plain &= found.start() == position
        start = found.end() + 2
        position = found.end() + int.from_bytes(data[found.end() : start])
        if position > len(data):
            raise TruncatedImage("The JPEG is cut off inside its header.")
        seen.add(marker)

        if marker in _FRAMES:
            if frame:
                raise CorruptImage("The JPEG declares its size twice.")
            frame = data[start:position]
            plain &= marker == _BASELINE
        elif marker == _APP1:
            metadata.append(data[start:position])
        elif marker == _QUANTIZATION:
            plain &= data[start : start + 1] < b"\x10"  # 8-bit tables
        elif marker == _ADOBE and data.startswith(b"Adobe", start):
            plain &= data[start + 11 : start + 12] == b"\x01"  # the YCbCr transform
        elif marker == _SCAN:
            # From here on, because an EXIF thumbnail has an end marker of its own.
            if data.rfind(b"\xff\xd9", position) < 0:
                raise TruncatedImage("The JPEG is cut off: it has no end marker.")
            plain &= _HUFFMAN_TABLE in seen and data[start : start + 1] == frame[5:6]
            return _describe(frame, metadata, plain)
    raise CorruptImage("The JPEG's header is damaged: no picture follows it.")


def _describe(frame: bytes, metadata: list[bytes], plain: bool) -> Frame:
    if len(frame) < 9:
        raise CorruptImage("The JPEG does not declare its size.")
    bits, height, width = struct.unpack_from(">BHH", frame)
    if not width or not height:
        raise CorruptImage(f"The JPEG declares a size of {width}x{height}.")
    if bits != 8:
        raise UnsupportedMedia(f"This is a {bits}-bit JPEG. Only 8-bit ones are supported.")
    sampling = _SAMPLINGS.get(frame[7::3], "") if plain and frame[6::3] != b"RGB" else ""
    return Frame(width, height, _orientation(metadata), sampling)


def _orientation(metadata: list[bytes]) -> int:
    """EXIF's word on it, else XMP's, as in Pillow."""
    if exif := next((part for part in metadata if part.startswith(b"Exif\0\0")), None):
        tags = Image.Exif()
        try:
            tags.load(exif)
            if (stated := tags.get(ExifTags.Base.Orientation)) is not None:
                return valid_orientation(stated)
        except Exception:  # a viewer shows the picture whatever is wrong with its metadata
            pass
    xmp = next(filter(None, map(_XMP_ORIENTATION.search, metadata[:4])), None)
    return int(xmp[1]) if xmp else 1


def valid_orientation(stated: object) -> int:
    return stated if isinstance(stated, int) and 1 <= stated <= 8 else 1
