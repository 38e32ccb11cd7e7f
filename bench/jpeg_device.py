"""The JPEG decoder on CUDA cores, with targets to decode into."""

import cupy
import numpy as np

from bench.jpeg_files import records
from foveate.backends.cuda.decoders.cores.decoder import CoreDecoder
from foveate.backends.cuda.memory import Buffer
from foveate.images.records import pixel_counts

_GUARD = 0xA5


class DeviceDecoder:
    def __init__(self):
        self.decoder = CoreDecoder()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self._pixels = Buffer()

    def place(self, jpegs):
        """The records and the targets for a batch, and the bytes that the targets span."""
        pictures = records(jpegs)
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
