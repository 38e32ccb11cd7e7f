"""A model on ONNX Runtime. It is also the reference that the GPU is checked against."""

import time

import numpy as np

from foveate.backends import selfcheck
from foveate.backends.base import Outcome
from foveate.errors import ModelError, one_line
from foveate.images.records import Pictures, Pixels, pixels_of, window_of
from foveate.images.resize import resample, upright
from foveate.repository.graph import files, instance_norm
from foveate.repository.graph.normalize import normalize
from foveate.repository.store import StoredModel

# A CPU gains little from larger batches, and each request in one waits for all the others.
_MAX_BATCH = 4


class CpuModel:
    precision = "fp32"

    def __init__(self, stored: StoredModel) -> None:
        self._stored = stored
        self._input = stored.manifest.input
        self._classifies = stored.manifest.task == "classify"
        graph = normalize(files.read(stored.graph), stored.manifest)
        self._input_name = graph.graph.input[0].name
        self._session = files.open_session(graph, steady_shape=self._classifies)
        largest = min(_MAX_BATCH, stored.manifest.max_batch or _MAX_BATCH)
        self.batch_sizes = list(range(1, largest + 1)) if self._classifies else [1]
        self.instance_norm = "native" if instance_norm.has_instance_norm(graph) else None
        self.fallbacks: dict[str, str] = {}

    def run(self, pictures: Pictures, as_jpeg: bool = False) -> Outcome:
        start = time.monotonic_ns()
        tensor = np.stack([self._preprocess(picture) for picture in pictures])
        prepared = time.monotonic_ns()
        try:
            (outputs,) = self._session.run(None, {self._input_name: tensor})
        except Exception as error:  # its exceptions share no base class
            raise ModelError(f"ONNX Runtime failed: {one_line(error)}") from None
        if len(outputs) != len(tensor) or not (self._classifies or outputs.shape == tensor.shape):
            raise ModelError(f"The graph turns a tensor of {tensor.shape} into {outputs.shape}")
        if not self._classifies:
            outputs = self._pack(outputs, pictures[0])
        return Outcome(outputs, [], 0, prepared - start, time.monotonic_ns() - prepared)

    def check(self) -> list[np.ndarray]:
        """The answers for the self-check's pictures, if they make sense."""
        alone = selfcheck.answers(self, self._stored.manifest)
        selfcheck.check_sense(alone, self._stored.labels)
        if len(self.batch_sizes) > 1:
            try:
                selfcheck.compare(selfcheck.answers(self, self._stored.manifest, batch=2), alone)
            except ModelError as error:
                raise BatchError(f"{error}, in a batch of two. Set max_batch = 1") from None
        return alone

    def _preprocess(self, picture: np.void) -> np.ndarray:
        pixels = upright(pixels_of(picture), int(picture["orientation"]))
        bgr = resample(pixels, window_of(picture), self._input.filter).transpose(2, 0, 1)
        planes = np.ascontiguousarray(bgr[::-1] if self._input.channels == "rgb" else bgr, "f")
        planes *= np.array(self._input.gain, np.float32)[:, None, None]
        planes += np.array(self._input.bias, np.float32)[:, None, None]
        return planes

    def _pack(self, planes: np.ndarray, picture: np.void) -> Pixels:
        planes = planes[:, :, : picture["resized_height"], : picture["resized_width"]]
        bgr = planes[:, ::-1] if self._input.channels == "rgb" else planes
        levels = (bgr * (255 / self._input.white)).clip(0, 255).round()
        return np.ascontiguousarray(levels.transpose(0, 2, 3, 1), np.uint8)


class BatchError(ModelError):
    """The graph works on one picture at a time only."""
