"""Two generated pictures, and the judgement of what a model makes of them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from foveate.backends.base import Model
from foveate.errors import ModelError, Unavailable
from foveate.images.geometry import fit_and_pad
from foveate.images.records import PICTURE, Pictures, Pixels
from foveate.repository.manifest import Manifest

# As strict as a cosine of 0.99, which leaves room for other GPUs, and it sees a wrong scale too.
_MAX_RELATIVE_ERROR = 0.14
_LOGIT_NOISE = 0.01
_MIN_PSNR = 32


class Sample(NamedTuple):
    jpeg: np.ndarray
    bgr: Pixels


def sample(seed: int, sampling: int = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444) -> Sample:
    """Discs on a wash of colour. Noise would not do: a model answers it at random."""
    random = np.random.default_rng(seed)
    width, height = (320, 240) if seed % 2 else (205, 301)
    wash = random.integers(0, 256, (3, 3, 3), np.uint8)
    canvas = cv2.resize(wash, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(12 if seed % 2 else 60):
        x, y, radius, *colour = random.integers(4, (width, height, 36, 256, 256, 256)).tolist()
        cv2.circle(canvas, (x, y), radius, colour, cv2.FILLED if seed % 2 else 3, cv2.LINE_AA)
    jpeg = cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling])[1]
    return Sample(jpeg, np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8))


def records(samples: Sequence[Sample], manifest: Manifest | None, as_jpeg: bool) -> Pictures:
    """They point into `samples`, which the caller keeps alive."""
    rows = []
    for jpeg, bgr in samples:
        size = (bgr.shape[1], bgr.shape[0])
        crops = manifest is not None and manifest.task == "classify"
        window = manifest.input.window(size) if manifest and crops else fit_and_pad(size, max(size))
        source = (jpeg.ctypes.data, jpeg.size) if as_jpeg else (bgr.ctypes.data, 0)
        rows.append((*source, *size, 1, *window))
    return np.array(rows, PICTURE)


def answers(
    model: Model, manifest: Manifest, batch: int = 1, as_jpeg: bool = False
) -> list[np.ndarray]:
    """The model's output for each picture, taken from the end of a batch of that size."""

    def last_output(samples: Sequence[Sample]) -> np.ndarray:
        outcome = model.run(records(samples, manifest, as_jpeg))
        if outcome.undecodable:
            raise Unavailable("The hardware decoder failed on a plain JPEG")
        return np.array(outcome.outputs[-1])

    pair = [sample(0), sample(1)]
    # The other picture fills the batch, so that rows which get mixed up are seen.
    return [last_output([pair[1 - i]] * (batch - 1) + [pair[i]]) for i in (0, 1)]


def check_sense(outputs: Sequence[np.ndarray], labels: Sequence[str]) -> None:
    """What can be judged with nothing to compare against."""
    if not all(np.isfinite(output).all() for output in outputs):
        raise ModelError("The model's output is not finite")
    if labels and outputs[0].shape != (len(labels),):
        raise ModelError(f"There are {len(labels)} labels for {outputs[0].size} classes")
    if np.array_equal(outputs[0], outputs[1]):
        raise ModelError("The model gives the same output for different pictures")


def compare(got: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> None:
    if [output.shape for output in got] != [output.shape for output in expected]:
        raise ModelError(f"The output has shape {got[0].shape}, not {expected[0].shape}")
    check_sense(got, [])
    if expected[0].dtype == np.uint8:
        if (worst := min(map(psnr, got, expected))) < _MIN_PSNR:
            raise ModelError(f"The picture is only {worst:.1f} dB from ONNX Runtime's")
        return
    # Softmax ignores an offset, and a large one would hide any error.
    ours, theirs = (np.array([row - row.mean() for row in rows]) for rows in (got, expected))
    error, size = (np.sqrt(np.mean(rows**2, axis=1)) for rows in (ours - theirs, theirs))
    if (error > _MAX_RELATIVE_ERROR * size + _LOGIT_NOISE).any():
        raise ModelError(f"The logits are {error.max():.3g} RMS from ONNX Runtime's")
    if np.linalg.norm(ours[0] - ours[1]) < np.linalg.norm(theirs[0] - theirs[1]) / 2:
        raise ModelError("The model gives nearly the same output for different pictures")


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    error = np.mean((a.astype(np.float32) - b) ** 2)
    return float(10 * np.log10(255**2 / max(error, 1e-10)))
