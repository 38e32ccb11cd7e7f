"""Gets batches onto the GPU as BGR pixels, several at a time."""

import queue
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import numpy as np

from foveate.backends.base import PIXELS, DecodedBatch
from foveate.backends.cuda import pinning
from foveate.backends.cuda.budget import ALIGNMENT, Budget
from foveate.backends.cuda.decoders.base import Decoder, DecoderState
from foveate.backends.cuda.memory import own
from foveate.images.records import Pictures, pixel_counts

_SLACK = 4 << 20  # for the alignment
_MAX_SPINNING_PICTURES, _MAX_SPINNING_BYTES = 2, 7_500_000


class CudaStage:
    def __init__(self, pixels: int, decoders: Sequence[Decoder] = ()) -> None:
        self.decoders = [decoder.limits for decoder in decoders]
        self.budget = Budget(3 * pixels + _SLACK)
        # Last in, first out: a state takes memory only once it has been used.
        self._states = [queue.LifoQueue[DecoderState]() for _ in decoders]
        for states, decoder in zip(self._states, decoders, strict=True):
            for _ in range(decoder.states):
                states.put(decoder.new_state())

    @contextmanager
    def decoded(self, pictures: Pictures, decoders: Sequence[int]) -> Iterator[DecodedBatch]:
        spans = [3 * count + -3 * count % ALIGNMENT for count in pixel_counts(pictures).tolist()]
        with self.budget.part(size := sum(spans)) as start:
            is_quick = len(spans) <= _MAX_SPINNING_PICTURES and size < _MAX_SPINNING_BYTES
            own().spins = is_quick and not self.budget.is_busy
            targets = np.array(
                [*accumulate(spans[:-1], initial=self.budget.memory.address + start)]
            )
            if len(kinds := set(decoders)) == 1:
                yield DecodedBatch(targets, self._decode(decoders[0], pictures, targets))
                return
            failed = []
            for decoder in kinds:
                rows = [row for row, each in enumerate(decoders) if each == decoder]
                declined = self._decode(decoder, pictures.take(rows), targets[rows])
                failed += [rows[index] for index in declined]
            yield DecodedBatch(targets, failed)

    def _decode(self, decoder: int, pictures: Pictures, targets: np.ndarray) -> list[int]:
        """Waits on the host, because an engine's stream is shared and must not wait for a batch."""
        stream = own().stream
        if decoder == PIXELS:
            memory, sizes = self.budget.memory, 3 * pixel_counts(pictures)
            pinned = pinning.device_addresses(pictures["address"], sizes)
            columns = np.where(pinned, pinned, pictures["address"]), sizes, targets - memory.address
            for source, size, offset in zip(*(each.tolist() for each in columns), strict=True):
                memory.upload(source, size, stream, offset)
            own().mark(stream).synchronize()
            return []
        state = self._states[decoder].get()
        try:
            return state.decode(pictures, targets, stream)
        finally:
            self._states[decoder].put(state)
