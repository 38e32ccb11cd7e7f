"""Reads from a picture's metadata which way up it is."""

import re
import struct
from collections.abc import Iterable

_BYTE_ORDERS = {b"II": "<", b"MM": ">"}
_ORIENTATION = 0x0112
_INTEGERS = {3: "H", 4: "I", 8: "h", 9: "i"}  # TIFF's types, as `struct` spells them
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([1-8])')
_MAX_XMP = 1 << 22


def orientation(exif: bytes, xmp: Iterable[bytes]) -> int:
    """Returns the orientation from 1 to 8 that EXIF states, or else XMP, as Pillow does."""
    if exif and (stated := _look_up(exif.removeprefix(b"Exif\0\0"))) is not None:
        return valid_orientation(stated)
    for packet in xmp:
        if found := _XMP_ORIENTATION.search(packet, 0, _MAX_XMP):
            return int(found[1])
    return 1


def valid_orientation(stated: object) -> int:
    return stated if isinstance(stated, int) and 1 <= stated <= 8 else 1


def _look_up(exif: bytes) -> int | None:
    """Finds the one tag. Pillow would load them all, which takes longer than a JPEG's header."""
    try:
        order = _BYTE_ORDERS[exif[:2]]
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, entry)
            if tag == _ORIENTATION:
                return int(struct.unpack_from(order + _INTEGERS[kind], exif, entry + 8)[0])
    except (KeyError, struct.error):  # a viewer shows the picture whatever is wrong with these
        pass
    return None
