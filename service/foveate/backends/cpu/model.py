"""A model on ONNX Runtime."""

import time

import numpy as np
import onnxruntime

from foveate.backends.base import Inference
from foveate.images.records import Views, box_of, picture_of, pixels_of, window_of
from foveate.images.resize import upright
from foveate.repository.checks import check
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel
from foveate.tasks.planes import preprocess

# A CPU gains little from larger batches, and each request in one waits for all the others.
_MAX_BATCH = 4


class CpuModel:
    runtime = f"onnxruntime {onnxruntime.__version__}"
    gather = 1

    def __init__(self, stored: StoredModel) -> None:
        self._reference = reference = Reference(stored)
        unbatchable = check(reference).unbatchable
        largest = min(_MAX_BATCH, stored.manifest.max_batch or _MAX_BATCH)
        batches = reference.batches and not unbatchable
        self.batch_sizes = list(range(1, largest + 1)) if batches else [1]
        self.slots = 1 if stored.signature.is_style else 2  # one resizes while the other infers
        self.precision = "int8" if stored.manifest.precision == "int8" else "fp32"
        self.instance_norm = "native" if reference.has_instance_norm else None
        self.fallbacks = {"batching": unbatchable} if unbatchable else {}

    def run(
        self, views: Views, as_jpeg: bool = False, options: onnxruntime.RunOptions | None = None
    ) -> Inference:
        start = time.monotonic_ns()
        tensor = np.stack([self._preprocess(view) for view in views])
        prepared = time.monotonic_ns()
        outputs = self._reference.infer(tensor, window_of(views[0]), options)
        return Inference(outputs, prepared - start, time.monotonic_ns() - prepared)

    def close(self) -> None:
        del self._reference

    def _preprocess(self, view: np.void) -> np.ndarray:
        left, top, right, bottom = box_of(view)
        picture = picture_of(view)
        pixels = upright(pixels_of(picture), picture.orientation)[top:bottom, left:right]
        return preprocess(pixels, window_of(view), self._reference.signature.input)
