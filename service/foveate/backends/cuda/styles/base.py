"""What the two ways share: one stream, its memory, and the form of a net's output."""

import functools
import threading
from typing import Any, NamedTuple, Protocol

import cupy
import numpy as np

from foveate.backends.cuda.engines.engine import Engine
from foveate.backends.cuda.kernels import C_TYPES, kernel
from foveate.backends.cuda.memory import Buffer
from foveate.images.geometry import Size
from foveate.repository.manifest import Precision
from foveate.tasks.input import Input

_BELOW_THE_LABELS = 0  # a stream's priority
_GROWTH_BYTES = 16 << 20
_PACK_TILE = 32, 8


class Workspace:
    """A stream and its memory. Work that is queued under the lock runs in turn, and shares them."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.stream = cupy.cuda.Stream(non_blocking=True, priority=_BELOW_THE_LABELS)
        self.planes, self.output, self.scratch = Buffer(), Buffer(), Buffer(256)

    def reserve(self, buffer: Buffer, size: int) -> int:
        """The address of `size` bytes. A buffer grows in steps, so that it seldom has to."""
        if size > buffer.size:
            self.stream.synchronize()  # the last picture must be done with memory that moves
            buffer.grow(size + -size % _GROWTH_BYTES)
        return buffer.address


@functools.cache
def shared_workspace() -> Workspace:
    """All styles use one, since it holds hundreds of megabytes."""
    return Workspace()


class Output(NamedTuple):
    """Where a net leaves its picture."""

    address: int
    precision: Precision
    steps: tuple[int, int, int]
    """How many values lie from one pixel, one row and one channel to the next."""

    def pack(self, spec: Input, size: Size, bgr: int, stream: Any) -> None:
        """Queues the writing of its top left corner, as packed BGR bytes at the address `bgr`."""
        source = np.uintp(self.address), *map(np.int32, self.steps)
        colour = np.float32(255 / spec.white), np.int32(spec.channels == "rgb")
        grid = tuple(-(-side // tile) for side, tile in zip(size, _PACK_TILE, strict=True))
        arguments = *source, *colour, *map(np.int32, size), np.uintp(bgr)
        pack = kernel("pack.cu", f"pack<{C_TYPES[self.precision]}>")
        pack(grid, _PACK_TILE, arguments, stream=stream)


class Net(Protocol):
    runtime: str
    takes: Precision
    """The type of its input planes."""

    @property
    def engine(self) -> Engine | None: ...

    def enqueue(self, space: Workspace, size: Size) -> Output:
        """Queues a run on the NCHW picture in `space.planes`. The caller holds the lock."""
