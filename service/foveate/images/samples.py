"""Generates the pictures on which models and decoders are checked before they serve."""

from typing import NamedTuple

import cv2
import numpy as np

from foveate.images.geometry import Size
from foveate.images.records import Pixels


class Sample(NamedTuple):
    jpeg: np.ndarray
    bgr: Pixels

    @property
    def size(self) -> Size:
        return self.bgr.shape[1], self.bgr.shape[0]


def sample(
    seed: int, sampling: int = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444, progressive: bool = False
) -> Sample:
    """Draws discs on a wash of colour. Noise would not do, since a model answers it at random."""
    random = np.random.default_rng(seed)
    width, height = (320, 240) if seed % 2 else (205, 301)
    wash = random.integers(0, 256, (3, 3, 3), np.uint8)
    canvas = cv2.resize(wash, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(12 if seed % 2 else 60):
        x, y, radius, *colour = random.integers(4, (width, height, 36, 256, 256, 256)).tolist()
        cv2.circle(canvas, (x, y), radius, colour, cv2.FILLED if seed % 2 else 3, cv2.LINE_AA)
    options = [
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        sampling,
        cv2.IMWRITE_JPEG_PROGRESSIVE,
        int(progressive),
    ]
    jpeg = cv2.imencode(".jpg", canvas, options)[1]
    return Sample(jpeg, np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8))


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    error = np.mean((a.astype(np.float32) - b) ** 2)
    return float(10 * np.log10(255**2 / max(error, 1e-10)))
