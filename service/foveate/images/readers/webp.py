"""Reads WebP."""

from imagecodecs import webp_decode
from PIL.WebPImagePlugin import WebPImageFile

from foveate.errors import TruncatedImage
from foveate.images import faults
from foveate.images.geometry import Size
from foveate.images.limits import MAX_PIECES, too_many_pieces
from foveate.images.readers.base import Loaded, Reader, decode_by_opencv

HEAD_BYTES = 30
_FIRST_CHUNK, _CHUNK_HEADER, _FRAME_HEADER = 12, 8, 16
_FLAGS, _ANIMATION = 20, 0x02
_LARGEST = 16383 * 16383


class WebpReader(Reader):
    """Counts the chunks first, because libwebp lists them all while it holds Python's lock."""

    _plugin = WebPImageFile

    def __init__(self, data: bytes) -> None:
        end = _CHUNK_HEADER + int.from_bytes(data[4:8], "little")
        if end > len(data):
            raise TruncatedImage("The WEBP file is cut off.")
        _count_chunks(data, min(end, len(data)))
        self._is_extended = data[12:16] == b"VP8X"
        if not self._is_extended and (size := stated_size(data)):
            self._data, self.size, self.profile = data, size, None  # it has no metadata to read
            return
        # Opening allocates the canvas, whose size is unknown until that has worked.
        with faults.explained("WEBP", _LARGEST):
            super().__init__(data)

    def load(self) -> Loaded:
        """Keeps a still picture from Pillow, whose use of a canvas takes half as long again."""
        is_animated = self._is_extended and self._data[_FLAGS] & _ANIMATION
        if not is_animated:  # OpenCV would read on into the metadata if the pixels end early
            return self._finish(webp_decode(self._data), "RGB")
        if self._is_huge:
            return self._finish(decode_by_opencv(self._data, self.size), "BGR")
        return super().load()

    def _orientation(self) -> int:
        return super()._orientation() if self._is_extended else 1


def stated_size(data: bytes) -> Size | None:
    """Reads the size from the first chunk. libwebp refuses pixels of any other size."""
    kind, head = data[12:16], int.from_bytes(data[20:HEAD_BYTES], "little")
    if kind == b"VP8 ":
        return head >> 48 & 0x3FFF, head >> 64 & 0x3FFF
    if kind == b"VP8L":
        return (head >> 8 & 0x3FFF) + 1, (head >> 22 & 0x3FFF) + 1
    if kind == b"VP8X":
        return (head >> 32 & 0xFFFFFF) + 1, (head >> 56) + 1
    return None


def _count_chunks(data: bytes, end: int) -> None:
    position = _FIRST_CHUNK
    for _ in range(MAX_PIECES + 1):
        if position >= end:
            return
        length = int.from_bytes(data[position + 4 : position + 8], "little")
        holds_chunks = data.startswith(b"ANMF", position)
        position += _CHUNK_HEADER + (_FRAME_HEADER if holds_chunks else length + length % 2)
    raise too_many_pieces()
