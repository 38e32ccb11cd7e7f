"""Device memory, and copies to and from it."""

import threading
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

_ABOVE_THE_ENGINES = -2  # decoding is many small kernels, which would each wait for an engine's
_threads = threading.local()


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

    def upload(self, source: int, size: int, stream: Any, offset: int = 0) -> None:
        """Queues a copy from host memory, by the host's address for it or by the GPU's."""
        target = self._locate(offset, size)
        runtime.memcpyAsync(target, source, size, runtime.memcpyDefault, stream.ptr)

    def download(self, target: np.ndarray, stream: Any, offset: int = 0) -> None:
        """Queues a copy that fills `target`."""
        source, size = self._locate(offset, target.nbytes), target.nbytes
        runtime.memcpyAsync(
            target.ctypes.data, source, size, runtime.memcpyDeviceToHost, stream.ptr
        )

    def _locate(self, offset: int, size: int) -> int:
        if not 0 <= offset <= offset + size <= self.size:
            raise IndexError(f"{size} bytes at {offset} lie outside a buffer of {self.size}")
        return self.address + offset


class ThreadTools:
    """What a thread needs to take one batch after another through the GPU."""

    def __init__(self) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True, priority=_ABOVE_THE_ENGINES)
        """For decoding."""
        self.spins = False
        """Whether to wait that way. It answers sooner, but under load the cores are needed."""
        self._spinning, self._sleeping = cupy.cuda.Event(), cupy.cuda.Event(block=True)
        self.started, self.prepared = cupy.cuda.Event(), cupy.cuda.Event()

    def mark(self, stream: Any) -> Any:
        """An event at the present end of `stream`, to synchronize with."""
        event = self._spinning if self.spins else self._sleeping
        event.record(stream)
        return event


def own() -> ThreadTools:
    if not hasattr(_threads, "tools"):
        runtime.setDevice(0)  # a new thread has no CUDA context yet
        _threads.tools = ThreadTools()
    tools: ThreadTools = _threads.tools
    return tools
