"""Gets batches onto the GPU as BGR pixels, several at a time."""

import queue
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cupy
import numpy as np

from foveate.backends.cuda.memory import Buffer, upload
from foveate.backends.cuda.nvjpeg import DecoderState, HardwareDecoder, NvjpegError
from foveate.images.records import Pictures, pixel_counts

_ALIGNMENT = 256
_SLACK = 1 << 20  # for that alignment
_HIGH_PRIORITY = -1


class Lane:
    """What one batch holds from its decode to its answer."""

    def __init__(self, pixels: int, decoder: HardwareDecoder | None) -> None:
        self.pixels = Buffer(3 * pixels + _SLACK)
        self.records = Buffer()
        """The staged pictures, with device addresses, for the preprocess kernel."""
        self.started, self.prepared, self.finished = (cupy.cuda.Event() for _ in range(3))
        self._stream = cupy.cuda.Stream(non_blocking=True, priority=_HIGH_PRIORITY)
        self._decoder = DecoderState(decoder) if decoder else None

    def stage(self, pictures: Pictures) -> list[int]:
        """Decodes or copies each picture, and returns those that could not be decoded."""
        sizes = 3 * pixel_counts(pictures)
        spans = sizes + -sizes % _ALIGNMENT
        ends = np.cumsum(spans)
        staged = pictures.copy()
        targets = self.pixels.grow(int(ends[-1])) + ends - spans
        staged["address"] = targets
        upload(self.records.grow(staged.nbytes), staged.ctypes.data, staged.nbytes, self._stream)

        encoded = pictures["jpeg_size"] > 0
        for i in np.flatnonzero(~encoded):
            upload(int(targets[i]), int(pictures["address"][i]), int(sizes[i]), self._stream)
        undecodable = self._decode(pictures, targets, np.flatnonzero(encoded).tolist())
        # On the host, because the engine's stream is shared and must not wait for one lane.
        self._stream.synchronize()
        return undecodable

    def _decode(self, pictures: Pictures, targets: np.ndarray, chosen: list[int]) -> list[int]:
        if not chosen or self._decoder is None:
            return chosen
        try:
            self._decoder.decode(pictures[chosen], targets[chosen], self._stream.ptr)
        except NvjpegError:
            if len(chosen) == 1:
                return chosen
            failed = []
            for index in chosen:
                self._stream.synchronize()
                failed += self._decode(pictures, targets, [index])
            return failed
        return []


class Lanes:
    def __init__(self, count: int, pixels: int, decoder: HardwareDecoder | None) -> None:
        self._count = count
        self._free: queue.LifoQueue[Lane] = queue.LifoQueue()
        for _ in range(count):
            self._free.put(Lane(pixels, decoder))

    @contextmanager
    def borrow(self) -> Iterator[Lane]:
        lane = self._free.get()
        try:
            yield lane
        finally:
            self._free.put(lane)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Holds every lane: another thread's CUDA calls can spoil a graph's capture."""
        with ExitStack() as stack:
            for _ in range(self._count):
                stack.enter_context(self.borrow())
            yield
