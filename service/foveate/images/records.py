"""A picture in memory, as a row of integers: a batch is then one array."""

import ctypes
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from foveate.images.geometry import Window

MAX_PIXELS = 4096 * 4096
"""The most that a worker is handed in one picture."""

# `struct Picture` in kernels/preprocess.cu mirrors this.
PICTURE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "address",
            "jpeg_size",  # 0 where `address` holds packed BGR rows
            "stored_width",
            "stored_height",
            "orientation",  # EXIF's, 1 to 8
            *Window._fields,
        )
    ]
)

Pictures: TypeAlias = NDArray[np.void]
Pixels: TypeAlias = NDArray[np.uint8]


def pixels_of(picture: np.void) -> Pixels:
    """A view of a decoded picture in host memory, valid while that memory is."""
    shape = (int(picture["stored_height"]), int(picture["stored_width"]), 3)
    start = ctypes.cast(int(picture["address"]), ctypes.POINTER(ctypes.c_uint8))
    return np.ctypeslib.as_array(start, shape)


def window_of(picture: np.void) -> Window:
    return Window(*(int(picture[name]) for name in Window._fields))


def pixel_counts(pictures: Pictures) -> NDArray[np.int64]:
    counts: NDArray[np.int64] = pictures["stored_width"] * pictures["stored_height"]
    return counts
