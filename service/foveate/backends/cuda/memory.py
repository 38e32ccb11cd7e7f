"""Device memory, copies to and from it, and the events that say when those have ended."""

from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

_NOT_READY = 600


def has_ended(event: Any) -> bool:
    """An error ends the work too, and `synchronize` then raises it. `Event.done` would hide it."""
    return bool(runtime.eventQuery(event.ptr) != _NOT_READY)


def copy(target: int, source: int, size: int, stream: Any) -> None:
    """Queues a copy between any two addresses, on the host or the device."""
    runtime.memcpyAsync(target, source, size, runtime.memcpyDefault, stream.ptr)


def pinned(size: int) -> np.ndarray:
    """Gives page-locked host bytes. They bypass CuPy's pool, so that dropping them frees them."""
    memory = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(size), 0)
    return np.frombuffer(memory, np.uint8, size)


class Buffer:
    """Device memory with one owner. It bypasses CuPy's pool, so that dropping it frees it."""

    def __init__(self, size: int = 0) -> None:
        self._memory = cupy.cuda.Memory(size)
        self.address: int = self._memory.ptr
        self.size = size

    def grow(self, size: int) -> int:
        """Gives the address of at least `size` bytes. Growing loses the contents."""
        if size > self.size:
            self._memory, self.size = None, 0  # never hold both
            self._memory = cupy.cuda.Memory(size)
            self.address, self.size = self._memory.ptr, size
        return self.address

    def upload(self, source: int, size: int, stream: Any, offset: int = 0) -> None:
        """Queues a copy from host memory, by the host's address for it or by the GPU's."""
        copy(self._locate(offset, size), source, size, stream)

    def download(self, target: np.ndarray, stream: Any, offset: int = 0) -> None:
        """Queues a copy that fills `target`."""
        copy(target.ctypes.data, self._locate(offset, target.nbytes), target.nbytes, stream)

    def _locate(self, offset: int, size: int) -> int:
        if not 0 <= offset <= offset + size <= self.size:
            raise IndexError(f"{size} bytes at {offset} lie outside a buffer of {self.size}")
        return self.address + offset
