"""A picture in memory, and a view of it as a row of integers: a batch is then one array."""

import ctypes
import struct
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from foveate.images.geometry import Box, Window

MAX_PIXELS = 4096 * 4096
"""A worker is handed at most this many in one picture."""


class Picture(Struct, array_like=True, gc=False):
    address: int = 0
    file_size: int = 0
    """It is 0 where `address` holds packed BGR rows."""
    stored_width: int = 0
    stored_height: int = 0
    orientation: int = 0
    """It is EXIF's number, from 1 to 8."""

    @property
    def nbytes(self) -> int:
        """This many bytes lie at `address`."""
        return self.file_size or 3 * self.stored_width * self.stored_height


_BOX = [f"box_{edge}" for edge in Box._fields]
VIEW = np.dtype([(name, np.int64) for name in (*Picture.__struct_fields__, *_BOX, *Window._fields)])
"""It holds a picture, a box of it, and a window onto that box. preprocess.cu mirrors it."""

PICTURE_BYTES = struct.Struct(f"{len(Picture.__struct_fields__)}q")
GEOMETRY_BYTES = struct.Struct(f"{len(Box._fields) + len(Window._fields)}q")
"""A view's record is a picture's bytes and then these. Joining them is far quicker than tuples."""

Views: TypeAlias = NDArray[np.void]
Pixels: TypeAlias = NDArray[np.uint8]


def pixels_of(picture: Picture) -> Pixels:
    """Gives an array over a decoded picture in host memory, which the caller keeps alive."""
    start = ctypes.cast(picture.address, ctypes.POINTER(ctypes.c_uint8))
    return np.ctypeslib.as_array(start, (picture.stored_height, picture.stored_width, 3))


def picture_of(view: np.void) -> Picture:
    return Picture(*(int(view[name]) for name in Picture.__struct_fields__))


def box_of(view: np.void) -> Box:
    return Box(*(int(view[name]) for name in _BOX))


def window_of(view: np.void) -> Window:
    return Window(*(int(view[name]) for name in Window._fields))
