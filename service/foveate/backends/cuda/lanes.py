"""Gets batches onto the GPU as BGR pixels, several at a time."""

import logging
import queue
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cupy
import numpy as np

from foveate.backends.cuda.memory import Buffer, upload
from foveate.backends.cuda.nvjpeg import DecoderState, HardwareDecoder, NvjpegError
from foveate.images.records import PICTURE, Pictures, pixel_counts

_ALIGNMENT = 256
_SLACK = 1 << 20  # for that alignment
_ABOVE_THE_ENGINES = -2  # nvJPEG's colour conversion is many small kernels
_MAX_SPINNING_BATCH = 2

log = logging.getLogger(__name__)


class Lane:
    """What one batch holds from its decode to its answer."""

    def __init__(self, pixels: int, decoder: HardwareDecoder | None) -> None:
        self.pixels = Buffer(3 * pixels + _SLACK)
        self.records = Buffer()
        """The staged pictures, with device addresses, for the preprocess kernel."""
        self.started, self.prepared = cupy.cuda.Event(), cupy.cuda.Event()
        self._spinning, self._sleeping = cupy.cuda.Event(), cupy.cuda.Event(block=True)
        self._stream = cupy.cuda.Stream(non_blocking=True, priority=_ABOVE_THE_ENGINES)
        self._decoder = DecoderState(decoder) if decoder else None

    def stage(self, pictures: Pictures) -> list[int]:
        """Decodes or copies each picture, and returns those that could not be decoded."""
        sizes = 3 * pixel_counts(pictures)
        spans = sizes + -sizes % _ALIGNMENT
        ends = spans.cumsum()
        staged = np.frombuffer(bytearray(pictures.tobytes()), PICTURE)  # `copy` goes field by field
        targets = self.pixels.grow(int(ends[-1])) + ends - spans
        staged["address"] = targets
        upload(self.records.grow(staged.nbytes), staged.ctypes.data, staged.nbytes, self._stream)

        jpegs = []
        for i, jpeg_size in enumerate(pictures["jpeg_size"].tolist()):
            if jpeg_size:
                jpegs.append(i)
            else:
                upload(int(targets[i]), int(pictures["address"][i]), int(sizes[i]), self._stream)
        undecodable = self._decode(pictures, targets, jpegs)
        # On the host, because the engine's stream is shared and must not wait for one lane.
        self.mark(self._stream, len(pictures)).synchronize()
        return undecodable

    def mark(self, stream: Any, batch: int) -> Any:
        """An event to wait for. Spinning answers sooner, but under load the cores are needed."""
        event = self._spinning if batch <= _MAX_SPINNING_BATCH else self._sleeping
        event.record(stream)
        return event

    def _decode(self, pictures: Pictures, targets: np.ndarray, chosen: list[int]) -> list[int]:
        if not chosen or self._decoder is None:
            return chosen
        try:
            which = slice(None) if len(chosen) == len(pictures) else chosen
            self._decoder.decode(pictures[which], targets[which], self._stream.ptr)
        except NvjpegError as error:
            if len(chosen) == 1:
                log.warning("%s: decoding a picture on the CPU", error)
                return chosen
            failed = []
            for index in chosen:
                self._stream.synchronize()
                failed += self._decode(pictures, targets, [index])
            return failed
        return []


class Lanes:
    """Styles have a lane of their own, because they need another decoder than labels do."""

    def __init__(
        self,
        count: int,
        pixels: int,
        decoder: HardwareDecoder | None,
        style_decoder: HardwareDecoder | None = None,
    ) -> None:
        self._count = count
        self._for_labels: queue.LifoQueue[Lane] = queue.LifoQueue()
        self._for_styles: queue.LifoQueue[Lane] = queue.LifoQueue()
        for _ in range(count):
            self._for_labels.put(Lane(pixels, decoder))
        self._for_styles.put(Lane(0, style_decoder))

    @contextmanager
    def borrow(self, for_style: bool = False) -> Iterator[Lane]:
        free = self._for_styles if for_style else self._for_labels
        lane = free.get()
        try:
            yield lane
        finally:
            free.put(lane)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Holds every lane: another thread's CUDA calls can spoil a graph's capture."""
        with self.borrow(for_style=True), ExitStack() as stack:
            for _ in range(self._count):
                stack.enter_context(self.borrow())
            yield
