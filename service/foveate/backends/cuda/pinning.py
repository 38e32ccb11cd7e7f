"""Lets the GPU read pictures where a front end wrote them, so that the worker copies nothing."""

import mmap
import threading

import numpy as np
from cupy.cuda import runtime

_PORTABLE_AND_MAPPED = 3
_VECTOR_BYTES = 16  # what a thread of fetch.cu reads at once

_lock = threading.Lock()
# A column for each range, sorted: its start, its end, and how far away the GPU sees it.
_ranges = np.zeros((3, 1), np.int64)


class PinnedRange:
    """Page-locks the first `size` bytes of the shared memory `fd`, which is mapped at `address`.

    Their pages must stay in the file until `close`, which no decode of them may outlast.
    """

    def __init__(self, fd: int, address: int, size: int) -> None:
        global _ranges
        self._address = address
        # A mapping of its own, because CuPy's copies fail on memory that is locked only in part.
        self._mapping = mmap.mmap(fd, size)
        self._start = np.frombuffer(self._mapping, np.uint8).ctypes.data
        runtime.hostRegister(self._start, size, _PORTABLE_AND_MAPPED)
        shift = runtime.pointerGetAttributes(self._start).devicePointer - address
        with _lock:
            column = _ranges[0].searchsorted(address)
            _ranges = np.insert(_ranges, column, (address, address + size, shift), axis=1)

    def close(self) -> None:
        global _ranges
        with _lock:
            _ranges = _ranges[:, _ranges[0] != self._address]
        runtime.hostUnregister(self._start)
        self._mapping.close()


def device_addresses(addresses: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Gives the address at which the GPU can read each picture, or 0 if it can't."""
    ranges = _ranges
    _, ends, shifts = ranges.take(ranges[0].searchsorted(addresses, "right") - 1, axis=1)
    readable = (addresses + sizes <= ends) & (addresses % _VECTOR_BYTES == 0)
    return np.asarray((addresses + shifts) * readable)
