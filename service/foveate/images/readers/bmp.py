"""Reads BMP."""

import struct
from binascii import hexlify

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from foveate.errors import ImageTooLarge, TruncatedImage
from foveate.images.geometry import Size
from foveate.images.readers.base import Loaded, Reader, decode_by_opencv
from foveate.images.records import Pixels
from foveate.images.tones import to_8_bits

_INFO_HEADER, _WIDTH, _MASKS = 14, 18, 54  # where a file has them
_HEADER = struct.Struct("<10xIIiixxH")
_WITH_ALPHA_MASK = 56  # a header of this length, or a longer one, has a fourth mask
_ROW_MARGIN = 16  # more pixels than a row's padding can hold
_END_OF_ROW, _END, _JUMP = range(3)
_MAX_4_BIT_CODES = 1_000_000
_DIGIT_VALUES = bytes.maketrans(b"0123456789abcdef", bytes(range(16)))


class BmpReader(Reader):
    """Decodes run-length coding, where Pillow is too slow, and bit masks that Pillow lacks."""

    _plugin = BmpImageFile

    def __init__(self, data: bytes) -> None:
        self._has_rare_masks = False
        try:
            super().__init__(data)
        except OSError as error:
            if "bitfields layout" not in str(error):
                raise
            _, _, width, height, depth = _HEADER.unpack_from(data)
            if depth not in (16, 32) or width <= 0 or not height:
                raise
            self._has_rare_masks, self.size, self.profile = True, (width, abs(height)), None

    def load(self) -> Loaded:
        if self._has_rare_masks:
            return self._finish(self._decode_masked(), "RGB")
        codec, _, start, arguments = self._image.tile[0]
        assert isinstance(arguments, tuple)
        if codec != "bmp_rle":
            self._check_raw_rows(start, stride=arguments[1])
            return super().load()
        _, is_4_bit, direction = arguments
        if not is_4_bit:
            return self._finish(self._decode_8_bit_runs(), "BGR")
        table = _INFO_HEADER + _HEADER.unpack_from(self._data)[1]
        palette = np.ndarray((16, 4), np.uint8, self._data[table : table + 64].ljust(64))
        indices = _decode_4_bit_runs(self._data, start, self.size)
        return self._finish(palette[indices[::direction], :3], "BGR")

    def _orientation(self) -> int:
        return 1

    def _decode_8_bit_runs(self) -> np.ndarray:
        """Tells OpenCV that the rows are wider, and then cuts that margin off.

        ImageMagick codes each row's padding too, which OpenCV would carry into the next row.
        """
        width, height = self.size
        wider = width + _ROW_MARGIN
        data = self._data[:_WIDTH] + wider.to_bytes(4, "little") + self._data[_WIDTH + 4 :]
        pixels = decode_by_opencv(data, (wider, height))
        if (pixels[:, -1] != pixels[0, -1]).any():
            raise ValueError("its rows are longer than its width")
        return np.ascontiguousarray(pixels[:, :width])

    def _decode_masked(self) -> np.ndarray:
        """Takes each channel from those bits of a pixel that its mask has set."""
        start, header_size, width, height, depth = _HEADER.unpack_from(self._data)
        stride = (width * depth + 31) // 32 * 4
        if start + stride * abs(height) > len(self._data):
            raise TruncatedImage("The BMP file is cut off.")
        self._check_raw_rows(start, stride)
        step = depth // 8
        rows = np.ndarray((abs(height), width), f"<u{step}", self._data, start, (stride, step))
        *masks, alpha = struct.unpack_from("<4I", self._data.ljust(_MASKS + 16), _MASKS)
        if alpha and header_size >= _WITH_ALPHA_MASK:
            masks.append(alpha)
        if max(masks) >> depth:
            raise ValueError("its bit masks are wider than its pixels")
        pixels = np.dstack([to_8_bits(rows & mask, mask or 1) for mask in masks])
        return pixels[::-1] if height > 0 else pixels


def _decode_4_bit_runs(data: bytes, at: int, size: Size) -> Pixels:
    """Returns each pixel's palette index. OpenCV misreads jumps and an early end in these files."""
    width, height = size
    indices, x, y = np.zeros((height, width), np.uint8), 0, 0
    for _ in range(_MAX_4_BIT_CODES):
        if y >= height or data.startswith(bytes([0, _END]), at):
            return indices
        if at + 2 > len(data):
            raise TruncatedImage("The BMP file is cut off.")
        count, value = data[at : at + 2]
        at += 2
        if count:
            pairs = bytes([value]) * count
        elif value == _END_OF_ROW:
            x, y = 0, y + 1
            continue
        elif value == _JUMP:
            right, down = data[at : at + 2].ljust(2)
            x, y, at = x + right, y + down, at + 2
            continue
        else:  # this many pixels follow one by one, padded to a multiple of four
            count, length = value, (value + 3) // 4 * 2
            pairs, at = data[at : at + length].ljust(length), at + length
        row = indices[y, x : x + count]
        row[:] = memoryview(hexlify(pairs).translate(_DIGIT_VALUES)[: len(row)])
        x += count
    raise ImageTooLarge(f"The 4-bit BMP has more than {_MAX_4_BIT_CODES:,} runs. Save it as a PNG.")
