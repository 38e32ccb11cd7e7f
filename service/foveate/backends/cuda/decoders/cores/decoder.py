"""Runs the kernels of kernels/jpeg/ over a batch of files."""

import functools
from typing import Any

import cupy
import numpy as np

from foveate.backends.cuda.decoders.cores import pinning, program
from foveate.backends.cuda.decoders.cores.layout import MAX_FILE_BYTES, MAX_SIDE, Slice, slices
from foveate.backends.cuda.memory import Buffer, Waiter
from foveate.images.records import Pictures

__all__ = ["MAX_FILE_BYTES", "MAX_SIDE", "CoreDecoder"]

_GROWTH_STEP = 8 << 20  # growing stalls the whole device, so it should be rare
_BATCH = np.dtype([("fields", np.int64, 12)])  # `struct Batch` in batch.cuh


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
        self._scratch = Buffer()
        self._staging = np.empty(0, np.uint8)
        self._staging_address = 0
        self._waiter = Waiter()

    def decode(self, jpegs: Pictures, targets: np.ndarray, stream: Any) -> list[int]:
        """Writes packed BGR rows at the device addresses `targets`, and waits for `stream`.

        Returns the indexes of the pictures that it declined. Their targets hold anything.
        """
        sources = pinning.device_addresses(jpegs["address"], jpegs["jpeg_size"])
        declined: list[int] = []
        for part in slices(jpegs, sources, targets):
            statuses = self._launch(part, stream)
            self._waiter.mark(stream, jpegs).synchronize()
            declined += [part.first + index for index in statuses.nonzero()[0].tolist()]
        return declined

    def _launch(self, part: Slice, stream: Any) -> np.ndarray:
        """Returns the array that each picture's status will arrive in."""
        self._grow_staging(part.staging_size)
        part.stage(self._staging_address)
        batch = np.array((part.argument(self._scratch.grow(_with_room(part.size))),), _BATCH)
        self._scratch.upload(self._staging_address, part.sizes["jobs"], stream)
        for kernel, unit, threads in self._kernels:
            if blocks := part.counts[unit]:
                kernel((blocks,), (threads,), (batch,), stream=stream)
        statuses = self._staging[: part.sizes["statuses"]].view(np.int32)
        self._scratch.download(statuses, stream, part.offsets["statuses"])
        return statuses

    def _grow_staging(self, size: int) -> None:
        if size > len(self._staging):
            # Not from CuPy's pool, which would keep every smaller one.
            memory = cupy.cuda.PinnedMemory(_with_room(size))
            self._staging = np.frombuffer(cupy.cuda.PinnedMemoryPointer(memory, 0), np.uint8)
            self._staging_address = memory.ptr
