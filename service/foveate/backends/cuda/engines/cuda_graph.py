"""Work on a stream, captured as a CUDA graph in which no kernel starts before the last has ended.

From Hopper on, TensorRT lets a kernel start early and wait for its input itself. While other
streams are busy, some of TensorRT-RTX's then give a wrong answer, and no error.
"""

import ctypes
import weakref
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any

from cupy.cuda import Device, driver, runtime

from foveate.errors import ModelError, Unavailable, one_line

_HOPPER = 90


def starts_early() -> bool:
    return int(Device().compute_capability) >= _HOPPER


class CudaGraph:
    """Replays what `enqueue` queues. It keeps that function alive, and so the graph's memory."""

    def __init__(self, enqueue: Callable[[], None], stream: Any) -> None:
        """Raises Unavailable if the work can't be captured, as when it waits for the GPU."""
        self._enqueue = enqueue
        try:
            self._capture(enqueue, stream)
        except (ModelError, runtime.CUDARuntimeError, driver.CUDADriverError) as error:
            cause = one_line(error.__context__ or error)
            raise Unavailable(f"An engine can't be captured in a CUDA graph ({cause})") from None

    def _capture(self, enqueue: Callable[[], None], stream: Any) -> None:
        runtime.streamBeginCapture(stream.ptr)
        try:
            enqueue()
        finally:
            graph = runtime.streamEndCapture(stream.ptr)
        try:
            _forbid_early_starts(c_void_p(graph))
            self._executable = runtime.graphInstantiate(graph)
        finally:
            runtime.graphDestroy(graph)
        weakref.finalize(self, runtime.graphExecDestroy, self._executable).atexit = False

    def launch(self, stream: Any) -> None:
        runtime.graphLaunch(self._executable, stream.ptr)


def _forbid_early_starts(graph: c_void_p) -> None:
    """Makes every edge a plain wait. It calls the driver, since CuPy has no calls for edges."""
    cuda = ctypes.CDLL("libcuda.so.1")
    if not hasattr(cuda, "cuGraphGetEdges_v2"):  # before CUDA 12.3, all edges are plain
        return
    count = c_size_t()
    _ensure(cuda.cuGraphGetEdges_v2(graph, None, None, None, byref(count)))
    if not count:
        return
    sources, targets = (c_void_p * count.value)(), (c_void_p * count.value)()
    kinds = (c_uint64 * count.value)()  # CUgraphEdgeData
    _ensure(cuda.cuGraphGetEdges_v2(graph, sources, targets, kinds, byref(count)))
    _ensure(cuda.cuGraphRemoveDependencies_v2(graph, sources, targets, kinds, count))
    _ensure(cuda.cuGraphAddDependencies_v2(graph, sources, targets, None, count))


def _ensure(status: int) -> None:
    if status:
        raise driver.CUDADriverError(status)
