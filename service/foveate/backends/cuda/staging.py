"""Gets batches onto the GPU as BGR pixels, several at a time."""

import queue
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import cupy
import numpy as np

from foveate.backends.base import DecoderLimits, Work
from foveate.backends.cuda.decoders.base import Decoder
from foveate.backends.cuda.memory import Buffer, Waiter
from foveate.images.records import PICTURE, pixel_counts

_ALIGNMENT = 256
_SLACK = 1 << 20  # for that alignment
_ABOVE_THE_ENGINES = -2  # decoding is many small kernels, which would each wait for an engine's


class StagingArea:
    """The device memory, stream and decoder states that one batch holds until its answer."""

    def __init__(self, pixels: int, decoders: Sequence[Decoder] = ()) -> None:
        self.pixels = Buffer(3 * pixels + _SLACK)
        self.records = Buffer()
        """The staged pictures, with device addresses, for the preprocess kernel."""
        self.started, self.prepared = cupy.cuda.Event(), cupy.cuda.Event()
        self.waiter = Waiter()
        self._stream = cupy.cuda.Stream(non_blocking=True, priority=_ABOVE_THE_ENGINES)
        self._states = {decoder.limits.name: decoder.new_state() for decoder in decoders}

    def stage(self, work: Work) -> list[int]:
        """Decodes or copies each picture, and returns those that could not be decoded."""
        pictures, stream = work.pictures, self._stream
        sizes = 3 * pixel_counts(pictures)
        spans = sizes + -sizes % _ALIGNMENT
        ends = spans.cumsum()
        offsets = ends - spans
        staged = np.frombuffer(bytearray(pictures.tobytes()), PICTURE)  # `copy` goes field by field
        staged["address"] = targets = self.pixels.grow(int(ends[-1])) + offsets
        self.records.grow(staged.nbytes)
        self.records.upload(staged.ctypes.data, staged.nbytes, stream)

        undecodable = []
        for name in set(work.decoders):
            rows = [row for row, each in enumerate(work.decoders) if each == name]
            if name:
                which = slice(None) if len(rows) == len(pictures) else rows
                failed = self._states[name].decode(pictures[which], targets[which], stream)
                undecodable += [rows[index] for index in failed]
                continue
            for row in rows:
                source = int(pictures["address"][row])
                self.pixels.upload(source, int(sizes[row]), stream, int(offsets[row]))
        # On the host, because the engine's stream is shared and must not wait for one batch.
        self.waiter.mark(stream, pictures).synchronize()
        return undecodable


class StagingPool:
    """Areas for batches of crops, and one for whole pictures, which has decoders of its own."""

    def __init__(
        self,
        count: int,
        pixels: int,
        for_crops: Sequence[Decoder] = (),
        for_pictures: Sequence[Decoder] = (),
    ) -> None:
        self._count = count
        self._decoders = {False: for_crops, True: for_pictures}
        self._free = {whole: queue.LifoQueue[StagingArea]() for whole in self._decoders}
        for _ in range(count):
            self._free[False].put(StagingArea(pixels, for_crops))
        self._free[True].put(StagingArea(0, for_pictures))

    def decoders(self, whole_picture: bool) -> list[DecoderLimits]:
        return [decoder.limits for decoder in self._decoders[whole_picture]]

    @contextmanager
    def borrow(self, whole_picture: bool) -> Iterator[StagingArea]:
        area = self._free[whole_picture].get()
        try:
            yield area
        finally:
            self._free[whole_picture].put(area)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Holds every area: another thread's CUDA calls can spoil a graph's capture."""
        with self.borrow(True), ExitStack() as stack:
            for _ in range(self._count):
                stack.enter_context(self.borrow(False))
            yield
