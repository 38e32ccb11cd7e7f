"""Pixels to a model's input and back, on the CPU. preprocess.cu and pack.cu do the same."""

import numpy as np

from foveate.images.geometry import Window
from foveate.images.records import Pixels
from foveate.images.resize import grey, resample
from foveate.tasks.input import Input


def preprocess(upright_bgr: Pixels, window: Window, spec: Input) -> np.ndarray:
    pixels = grey(upright_bgr) if spec.planes == 1 else upright_bgr
    levels = np.atleast_3d(resample(pixels, window, spec.filter, spec.fill)).transpose(2, 0, 1)
    planes = np.ascontiguousarray(levels[::-1] if spec.channels == "rgb" else levels, "f")
    planes *= np.array(spec.gain, np.float32)[:, None, None]
    planes += np.array(spec.bias, np.float32)[:, None, None]
    return planes


def pack(planes: np.ndarray, window: Window, spec: Input) -> Pixels:
    """Turns a batch of a style's outputs into packed BGR, less the window's padding."""
    planes = planes[:, :, : window.resized_height, : window.resized_width]
    bgr = planes[:, ::-1] if spec.channels == "rgb" else planes
    levels = (bgr * (255 / spec.white)).clip(0, 255).round()
    return np.ascontiguousarray(levels.transpose(0, 2, 3, 1), np.uint8)
