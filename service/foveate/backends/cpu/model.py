"""A model on ONNX Runtime."""

import time

import numpy as np
import onnxruntime

from foveate.backends.base import DecoderLimits, Outcome, Work
from foveate.backends.cpu import decoder
from foveate.images.records import pixels_of, window_of
from foveate.images.resize import upright
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel

# A CPU gains little from larger batches, and each request in one waits for all the others.
_MAX_BATCH = 4
_BLANK = np.zeros((1, 1, 3), np.uint8)


class CpuModel:
    runtime = f"onnxruntime {onnxruntime.__version__}"
    precision = "fp32"

    def __init__(self, stored: StoredModel, decoders: list[DecoderLimits]) -> None:
        self._reference = reference = Reference(stored)
        reference.check()
        largest = min(_MAX_BATCH, stored.manifest.max_batch or _MAX_BATCH)
        self.batch_sizes = list(range(1, largest + 1)) if reference.batches else [1]
        self.decoders = decoders
        self.instance_norm = "native" if reference.has_instance_norm else None
        self.fallbacks: dict[str, str] = {}

    def run(self, work: Work) -> Outcome:
        start = time.monotonic_ns()
        decoded = [
            decoder.decode_jpeg(picture) if name else pixels_of(picture)
            for picture, name in zip(work.pictures, work.decoders, strict=True)
        ]
        undecodable = [row for row, pixels in enumerate(decoded) if pixels is None]
        ready = time.monotonic_ns()
        planes = [
            self._reference.preprocess(
                _BLANK if pixels is None else upright(pixels, int(picture["orientation"])),
                window_of(picture),
            )
            for picture, pixels in zip(work.pictures, decoded, strict=True)
        ]
        prepared = time.monotonic_ns()
        outputs = self._reference.infer(np.stack(planes), window_of(work.pictures[0]))
        infer_ns = time.monotonic_ns() - prepared
        return Outcome(outputs, undecodable, ready - start, prepared - ready, infer_ns)

    def close(self) -> None:
        """It has no work in the background."""
