"""Runs the kernels of kernels/jpeg/ over a batch of files."""

import functools
from typing import Any

import cupy
import numpy as np

from foveate.backends.cuda.decoders.cores import program
from foveate.backends.cuda.decoders.cores.layout import MAX_FILE_BYTES, MAX_SIDE, Slice, slices
from foveate.backends.cuda.memory import Buffer, Waiter
from foveate.images.records import Pictures

__all__ = ["MAX_FILE_BYTES", "MAX_SIDE", "CoreDecoder"]

_GROWTH_STEP = 8 << 20  # growing stalls the whole device, so it should be rare
_BATCH = np.dtype([("fields", np.int64, 11)])  # `struct Batch` in batch.cuh


@functools.cache
def _kernels() -> list[tuple[Any, str, int]]:
    module = cupy.RawModule(code=program.source(), options=program.OPTIONS)
    return [(module.get_function(name), *grid) for name, grid in program.KERNELS.items()]


def _with_room(size: int) -> int:
    return size + -size % _GROWTH_STEP


class CoreDecoder:
    """Decodes baseline JPEGs to the same pixels as Pillow. One thread may use it at a time."""

    def __init__(self) -> None:
        self._kernels = _kernels()
        self._device = Buffer()
        self._pinned = np.empty(0, np.uint8)
        self._waiter = Waiter()

    def decode(self, jpegs: Pictures, targets: np.ndarray, stream: Any) -> list[int]:
        """Writes packed BGR rows at the device addresses `targets`, and waits for `stream`.

        Returns the indexes of the pictures that it declined. Their targets hold anything.
        """
        declined: list[int] = []
        for part in slices(jpegs, targets):
            statuses = self._launch(part, stream)
            self._waiter.mark(stream, len(jpegs)).synchronize()
            declined += [part.first + index for index in statuses.nonzero()[0].tolist()]
        return declined

    def _launch(self, part: Slice, stream: Any) -> np.ndarray:
        """Returns the array that each picture's status will arrive in."""
        count = part.counts["pictures"]
        pinned = self._grow_pinned(part.upload_size)
        device = self._device.grow(_with_room(part.size))
        part.pack(pinned)
        self._device.upload(pinned, part.upload_size, stream)
        batch = np.array(([*(device + at for at in part.offsets.values()), count],), _BATCH)
        for kernel, unit, threads in self._kernels:
            if blocks := part.counts[unit]:
                kernel((blocks,), (threads,), (batch,), stream=stream)
        statuses = self._pinned[: 4 * count].view(np.int32)
        self._device.download(statuses, stream, part.offsets["statuses"])
        return statuses

    def _grow_pinned(self, size: int) -> int:
        if size > len(self._pinned):
            # Not from CuPy's pool, which would keep every smaller one.
            memory = cupy.cuda.PinnedMemory(_with_room(size))
            self._pinned = np.frombuffer(cupy.cuda.PinnedMemoryPointer(memory, 0), np.uint8)
        return int(self._pinned.ctypes.data)
