"""A JPEG decoder on CUDA cores, with targets to decode into."""

import mmap
import os
from itertools import accumulate

import cupy
import numpy as np

from bench import jpeg_files
from foveate.backends.cuda.decoders.jpeg.decoder import BASELINE, PROGRESSIVE
from foveate.backends.cuda.memory import Buffer
from foveate.backends.cuda.pinning import PinnedRange
from foveate.images.records import pixel_counts

_GUARD = 0xA5


class Arena:
    """Files in shared memory, as a front end leaves them, with all or its start pinned."""

    def __init__(self, jpegs, pinned_bytes=None):
        *offsets, size = accumulate((len(jpeg.data) // 64 * 64 + 64 for jpeg in jpegs), initial=0)
        fd = os.memfd_create("arena")
        os.ftruncate(fd, size)
        self._memory = mmap.mmap(fd, size)
        start = np.frombuffer(self._memory, np.uint8).ctypes.data
        self._pinned = PinnedRange(fd, start, pinned_bytes or size)
        os.close(fd)
        self._addresses = {}
        for jpeg, offset in zip(jpegs, offsets, strict=True):
            self._memory[offset : offset + len(jpeg.data)] = jpeg.data
            self._addresses[jpeg] = start + offset

    def records(self, jpegs):
        pictures = jpeg_files.records(jpegs)
        pictures["address"] = [self._addresses[jpeg] for jpeg in jpegs]
        return pictures

    def close(self):
        self._pinned.close()
        self._memory.close()


class DeviceDecoder:
    def __init__(self, records=jpeg_files.records, progressive=False):
        self._records = records
        self.decoder = (PROGRESSIVE if progressive else BASELINE).new_state()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self._pixels = Buffer()

    def place(self, jpegs):
        """The records and the targets for a batch, and the bytes that the targets span."""
        pictures = self._records(jpegs)
        spans = (3 * pixel_counts(pictures) // 256 + 1) * 256
        size = int(spans.sum())
        return pictures, self._pixels.grow(size) + spans.cumsum() - spans, size

    def __call__(self, jpegs):
        """Each file's BGR pixels, or None if declined. Raises on a write between two targets."""
        pictures, targets, size = self.place(jpegs)
        cupy.cuda.runtime.memsetAsync(self._pixels.address, _GUARD, size, self.stream.ptr)
        declined = self.decoder.decode(pictures, targets, self.stream)
        self._pixels.download(memory := np.empty(size, np.uint8), self.stream)
        self.stream.synchronize()
        results = []
        for index, span in enumerate(np.split(memory, targets[1:] - targets[0])):
            _, width, height = jpegs[index]
            pixels, gap = np.split(span, [3 * width * height])
            if (gap != _GUARD).any():
                raise RuntimeError(f"The decoder wrote past the end of picture {index}")
            results.append(None if index in declined else pixels.reshape(height, width, 3))
        return results
