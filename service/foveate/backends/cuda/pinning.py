"""Lets the GPU read pictures where a front end wrote them, so that the worker copies nothing."""

import bisect
import mmap
import threading
from collections.abc import Sequence

import numpy as np
from cupy.cuda import runtime

from foveate.images.records import Picture

_PORTABLE_AND_MAPPED = 3
_VECTOR_BYTES = 16  # what a thread of fetch.cu reads at once

_lock = threading.Lock()
# Each range has its start, its end, and how far away the GPU sees it. The list is sorted, and is
# replaced but never changed, so a reader needs no lock.
_ranges = [(0, 0, 0)]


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
            _ranges = sorted([*_ranges, (address, address + size, shift)])

    def close(self) -> None:
        global _ranges
        with _lock:
            _ranges = [each for each in _ranges if each[0] != self._address]
        runtime.hostUnregister(self._start)
        self._mapping.close()


def device_addresses(pictures: Sequence[Picture]) -> list[int]:
    """Gives the address at which the GPU can read each picture, or 0 if it can't."""
    ranges, addresses = _ranges, []
    starts = [start for start, _, _ in ranges]
    for picture in pictures:
        _, end, shift = ranges[bisect.bisect(starts, address := picture.address) - 1]
        is_readable = address + picture.nbytes <= end and not address % _VECTOR_BYTES
        addresses.append(address + shift if is_readable else 0)
    return addresses
