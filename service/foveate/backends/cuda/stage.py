"""Gets batches onto the GPU as BGR pixels, several at a time."""

import ctypes
import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import accumulate

import cupy
import numpy as np

from foveate.backends.base import DecodedPictures, Work
from foveate.backends.cuda import capture, memory, pinning
from foveate.backends.cuda.decoders.base import TABLE_BYTES, DecodeBatch, Decoder
from foveate.backends.cuda.helpers import Helpers
from foveate.backends.cuda.memory import Buffer
from foveate.decoders.base import PIXELS
from foveate.images.records import Picture, Pixels

_ABOVE_THE_ENGINES = -2  # decoding is many small kernels, which would each wait for an engine's
_STAGING_STEP = 8 << 20  # growing stalls the whole device, so it should be rare


class Slot:
    """A stream and the pinned memory that one batch at a time needs."""

    def __init__(self, max_batch: int) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True, priority=_ABOVE_THE_ENGINES)
        self.finished = cupy.cuda.Event(block=True, disable_timing=True)
        self.table = memory.pinned(TABLE_BYTES * max_batch)
        self.statuses = memory.pinned(4 * max_batch).view(np.int32)


class Decoding:
    """One batch on its way through a decoder, or through a plain copy if it has none."""

    def __init__(
        self,
        decoder: Decoder | None,
        slot: Slot,
        free_slots: list[Slot],
        pictures: Sequence[Picture],
        targets: list[int],
        scratch: list[int],
    ) -> None:
        self._decoder, self._slot, self._free_slots = decoder, slot, free_slots
        count, sources = len(pictures), pinning.device_addresses(pictures)
        lent = slot.table[: TABLE_BYTES * count], slot.statuses[:count], slot.stream
        self._batch = DecodeBatch(pictures, sources, targets, scratch, *lent)

    @property
    def blocks(self) -> bool:
        """It does if its decoder waits, or if a file lies where the GPU can't read it."""
        return bool(self._decoder and self._decoder.blocks) or not all(self._batch.sources)

    def enqueue(self) -> None:
        batch = self._batch
        batch.statuses.fill(bool(self._decoder))
        if self._decoder:
            self._decoder.enqueue(batch)
        else:
            for picture, source, target in zip(*batch[:3], strict=True):
                memory.copy(target, source or picture.address, picture.nbytes, batch.stream)
        self._slot.finished.record(batch.stream)

    def run(self, spare_staging: list[np.ndarray]) -> DecodedPictures:
        """Does all the work and waits for it, which the loop's own thread must not do."""
        with self._staged(spare_staging) if self._decoder else nullcontext():
            self.enqueue()
            return self.result()

    def done(self) -> bool:
        return memory.has_ended(self._slot.finished)

    def result(self) -> DecodedPictures:
        self._slot.finished.synchronize()
        outcomes = zip(self._batch.targets, self._batch.statuses.tolist(), strict=True)
        addresses = [0 if status else target for target, status in outcomes]
        self._free_slots.append(self._slot)
        return DecodedPictures(addresses, [None] * len(addresses))

    @contextmanager
    def _staged(self, spare: list[np.ndarray]) -> Iterator[None]:
        """Copies the files that the GPU can't read to pinned memory."""
        pictures, sources = self._batch.pictures, self._batch.sources
        rows = [row for row, source in enumerate(sources) if not source]
        sizes = [pictures[row].nbytes for row in rows]
        *offsets, needed = accumulate((size + -size % 256 for size in sizes), initial=0)
        try:
            staging = spare.pop()
        except IndexError:  # other batches have them all
            staging = np.empty(0, np.uint8)
        if len(staging) < needed:
            staging = memory.pinned(needed + -needed % _STAGING_STEP)
        for row, offset, size in zip(rows, offsets, sizes, strict=True):
            sources[row] = staging.ctypes.data + offset
            ctypes.memmove(sources[row], pictures[row].address, size)  # this lets go of the GIL
        yield
        spare.append(staging)


class CudaStage:
    def __init__(self, memory_bytes: int, decoders: Sequence[Decoder] = ()) -> None:
        self.memory = Buffer(memory_bytes)
        self.memory_bytes, self.batch_bytes = memory_bytes, memory_bytes // 3
        self._decoders = {decoder.spec.name: decoder for decoder in decoders}
        self.decoders = list(self._decoders)
        specs = [PIXELS, *(decoder.spec for decoder in decoders)]
        # Each decoder has two queues, one for quick files and one for slow ones.
        count, longest = sum(2 * each.slots for each in specs), max(s.max_batch for s in specs)
        self._new_slot = functools.partial(Slot, longest)
        self._free_slots = [self._new_slot() for _ in range(count)]
        self._staging: list[np.ndarray] = []
        self._helpers = Helpers(count)

    def submit(
        self,
        decoder: str,
        pictures: Sequence[Picture],
        targets: Sequence[int],
        scratch: Sequence[int],
    ) -> Work[DecodedPictures]:
        chosen = None if decoder == PIXELS.name else self._decoders[decoder]
        start = self.memory.address
        places = [start + offset for offset in targets], [start + offset for offset in scratch]
        # A batch that has failed keeps its slot.
        slot = self._free_slots.pop() if self._free_slots else self._new_slot()
        decoding = Decoding(chosen, slot, self._free_slots, pictures, *places)
        if decoding.blocks:
            return self._helpers.submit(decoding.run, self._staging)
        decoding.enqueue()
        return decoding

    @contextmanager
    def uploaded(self, pictures: Sequence[Pixels]) -> Iterator[list[int]]:
        with capture.shared():
            cupy.cuda.runtime.setDevice(0)  # a new thread has no CUDA context yet
            *offsets, size = accumulate(
                (each.nbytes + -each.nbytes % 256 for each in pictures), initial=0
            )
            buffer, stream = Buffer(size), cupy.cuda.Stream(non_blocking=True)
            for picture, offset in zip(pictures, offsets, strict=True):
                buffer.upload(picture.ctypes.data, picture.nbytes, stream, offset)
            stream.synchronize()
            try:
                yield [buffer.address + offset for offset in offsets]
            finally:
                del buffer, stream  # freeing them after the block could spoil a capture
