"""Device memory, and copies to and from it."""

from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime


class Buffer:
    """Device memory with one owner. It bypasses CuPy's pool, so that dropping it frees it."""

    def __init__(self, size: int = 0) -> None:
        self._memory = cupy.cuda.Memory(size)
        self.address: int = self._memory.ptr
        self.size = size

    def grow(self, size: int) -> int:
        """The address of at least `size` bytes. Growing loses the contents."""
        if size > self.size:
            self._memory, self.size = None, 0  # never hold both
            self._memory = cupy.cuda.Memory(size)
            self.address, self.size = self._memory.ptr, size
        return self.address


def upload(target: int, source: int, size: int, stream: Any) -> None:
    runtime.memcpyAsync(target, source, size, runtime.memcpyHostToDevice, stream.ptr)


def download(target: np.ndarray, source: int, stream: Any) -> None:
    address = target.ctypes.data
    runtime.memcpyAsync(address, source, target.nbytes, runtime.memcpyDeviceToHost, stream.ptr)
