"""PNG."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

from PIL.PngImagePlugin import PngStream

from foveate.images.limits import MAX_PIECES, too_many_pieces
from foveate.images.readers.base import Loaded, Reader

_SIGNATURE = 8
_CRITICAL = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_RAW_EXIF = "Raw profile type exif"  # ImageMagick's: three lines of heading, then hexadecimal
# The other chunks that bear on what is shown, and the keywords of the text that can.
_USEFUL = (b"tRNS", b"iCCP", b"eXIf", b"exif", b"XML:com.adobe.xmp", _RAW_EXIF.encode())
_MAX_ANCILLARY = 1 << 22


class PngReader(Reader):
    """Skips an ancillary chunk that is damaged or too long, as viewers do and Pillow does not."""

    def __init__(self, data: bytes, format: str) -> None:
        super().__init__(b"".join(_needed_chunks(data)), format)

    def load(self) -> Loaded:
        info = self._image.info
        if "transparency" in info:
            # Pillow scales the samples to 8 bits, but not the value that stands for transparent.
            depth, key = self._data[24], info["transparency"]
            if self._image.mode == "L" and key < 2**depth:
                info["transparency"] = key * 255 // (2**depth - 1)
            elif self._image.mode == "RGB" and depth == 16:
                info["transparency"] = tuple(sample >> 8 for sample in key)
        return super().load()

    def _orientation(self) -> int:
        info = self._image.info
        if _RAW_EXIF in info:
            with suppress(ValueError):
                info.setdefault("exif", bytes.fromhex(info[_RAW_EXIF].split("\n", 3)[-1]))
        return super()._orientation()


def _needed_chunks(data: bytes) -> Iterator[bytes]:
    yield data[:_SIGNATURE]
    file = io.BytesIO(data)
    stream, wanted, end = PngStream(file), set(_USEFUL), _SIGNATURE
    for _ in range(MAX_PIECES):
        file.seek(end)
        try:
            kind, start, length = stream.read()
        except (struct.error, SyntaxError):
            return  # Pillow will tell whether any pixels are missing
        end = start + length + 4
        name = data[start : start + 80].partition(b"\0")[0] if kind in _TEXT else kind
        if kind == b"IHDR" and start == _SIGNATURE + 8:
            stream.call(kind, start, length)  # tRNS is read according to it
        if kind in _CRITICAL:
            yield data[start - 8 : end]
        elif name in wanted and length <= _MAX_ANCILLARY:
            wanted.remove(name)
            if _is_sound(stream, kind, start, length):
                yield data[start - 8 : end]
        if kind == b"IEND":
            return
    raise too_many_pieces()


def _is_sound(stream: PngStream, kind: bytes, start: int, length: int) -> bool:
    try:
        stream.crc(kind, stream.call(kind, start, length))
    except (OSError, SyntaxError, ValueError, IndexError, struct.error, zlib.error):
        return False
    return True
