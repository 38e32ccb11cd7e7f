"""Reads just enough of a frame's NAL units to bound what decoding them can cost."""

import io
import operator
from collections.abc import Iterable

from foveate.images.geometry import Size

_LAST_SLICE, _SPS, _PPS = 31, 33, 34  # types of unit. The SPS states the frame's size.
_MAX_PADDING = 128  # a frame is coded in whole blocks
_SPS_BYTES = 256  # the size comes within this many


def needed_units(units: Iterable[memoryview], size: Size) -> list[bytes]:
    """Keeps those that give pixels. Raises `ValueError` for more than one frame of `size`."""
    kept, frames = [], 0
    for unit in units:
        if len(unit) < 3 or int.from_bytes(unit[:2]) >> 3 & 63:  # only the first layer is shown
            continue
        kind = unit[0] >> 1 & 63
        if kind == _SPS and max(map(operator.sub, _size(unit), size)) > _MAX_PADDING:
            raise ValueError("a frame is larger than the file states")
        if kind <= _LAST_SLICE and (frames := frames + (unit[2] >> 7)) > 1:
            raise ValueError("a picture in it has several frames")
        if kind <= _LAST_SLICE or kind in (_SPS, _PPS):
            kept.append(bytes(unit))
    return kept


def _size(sps: memoryview) -> Size:
    """Follows section 7.3.2.2 of ITU-T H.265."""
    payload = bytes(sps[2:_SPS_BYTES]).replace(b"\0\0\3", b"\0\0")
    bits = io.StringIO("".join(f"{byte:08b}" for byte in payload))

    def read(count: int) -> int:
        return int("0" + bits.read(count), 2)

    def read_golomb() -> int:
        zeros = 0
        while bits.read(1) == "0":
            zeros += 1
        return (1 << zeros) - 1 + read(zeros)

    sublayers = read(8) >> 1 & 7
    read(96)  # the profile and the level, which each sublayer may state too
    stated = [(read(1), read(1)) for _ in range(8 if sublayers else 0)][:sublayers]
    read(sum(88 * profile + 8 * level for profile, level in stated))
    _, chroma_format = read_golomb(), read_golomb()
    read(chroma_format == 3)
    return read_golomb(), read_golomb()
