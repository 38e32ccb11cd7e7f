"""Runs a decoder on the GPU with no server, in memory that shows a stray write."""

import cupy
import cupyx
import numpy as np

from foveate.backends.cuda.decoders.base import TABLE_BYTES, DecodeBatch
from foveate.images.records import Picture

_GUARD = 0xA5


class Stretches:
    """One array that holds a stretch of each size, with at least one guard byte after each."""

    def __init__(self, sizes, allocate):
        self._sizes = np.array(sizes)
        spans = (self._sizes // 256 + 1) * 256
        self.offsets = spans.cumsum() - spans
        self.memory = allocate(int(spans.sum()), np.uint8)
        self.memory[:] = _GUARD

    def download(self):
        spans = np.split(self.memory.get(), self.offsets[1:])
        for index, (span, size) in enumerate(zip(spans, self._sizes, strict=True)):
            if (span[size:] != _GUARD).any():
                raise RuntimeError(f"The decoder wrote past the memory of picture {index}")
            yield span[:size]


class DeviceBatch:
    """The memory that the decode stage would lend to a decoder for some claims."""

    def __init__(self, claims, scratch_is_shared=False):
        """A decoder that lays out the whole batch's scratch itself gets one stretch for it."""
        self._claims = claims
        scratch = [claim.scratch_bytes for claim in claims]
        if scratch_is_shared:
            scratch = [sum(scratch)] + [0] * (len(claims) - 1)
        payloads = [np.frombuffer(b"".join(claim.payload), np.uint8) for claim in claims]
        self._sources = Stretches([len(each) for each in payloads], cupyx.empty_pinned)
        self._targets = Stretches([3 * each.width * each.height for each in claims], cupy.empty)
        self._scratch = Stretches(scratch, cupy.empty)
        for payload, offset in zip(payloads, self._sources.offsets, strict=True):
            self._sources.memory[offset : offset + len(payload)] = payload
        sources = (self._sources.memory.ctypes.data + self._sources.offsets).tolist()
        pictures = [
            Picture(source, len(payload), claim.width, claim.height, claim.orientation)
            for source, payload, claim in zip(sources, payloads, claims, strict=True)
        ]
        self.batch = DecodeBatch(
            pictures=pictures,
            sources=sources,
            targets=(self._targets.memory.data.ptr + self._targets.offsets).tolist(),
            scratch=(self._scratch.memory.data.ptr + self._scratch.offsets).tolist(),
            table=cupyx.empty_pinned(TABLE_BYTES * len(claims), np.uint8),
            statuses=cupyx.empty_pinned(len(claims), np.int32),
            stream=cupy.cuda.Stream(non_blocking=True),
        )
        cupy.cuda.get_current_stream().synchronize()

    def run(self, decoder):
        self.batch.statuses[:] = 1
        decoder.enqueue(self.batch)
        self.batch.stream.synchronize()

    def results(self):
        """Gives each picture's BGR pixels, or None if it was declined."""
        rows = self._claims, self.batch.statuses, self._targets.download(), self._scratch.download()
        return [
            None if status else pixels.reshape(claim.height, claim.width, 3)
            for claim, status, pixels, _ in zip(*rows, strict=True)
        ]


def decode(decoder, claims, scratch_is_shared=False):
    """Gives each claim's BGR pixels, or None if it is None or the decoder declines it."""
    if not any(claims):
        return claims
    batch = DeviceBatch([claim for claim in claims if claim], scratch_is_shared)
    batch.run(decoder)
    results = iter(batch.results())
    return [claim and next(results) for claim in claims]
