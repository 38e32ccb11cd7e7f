"""Turns, resizes and crops on the CPU. kernels/preprocess.cu gives the same pixels."""

import math
from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from foveate.images.geometry import Window
from foveate.images.records import Pixels

Filter = Literal["bilinear", "bicubic", "lanczos", "bilinear-opencv", "nearest"]
_MAX_ADDED_STEPS = 1 << 14  # a thin strip can be resized to far more, which would take too long


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Applies an EXIF orientation. The result is a view, so no pixel moves before the crop."""
    if orientation in (3, 4, 6, 7):
        pixels = pixels[::-1]
    if orientation in (2, 3, 7, 8):
        pixels = pixels[:, ::-1]
    return pixels.swapaxes(0, 1) if orientation >= 5 else pixels


def grey(bgr: Pixels) -> Pixels:
    return np.asarray(Image.fromarray(bgr[..., ::-1]).convert("L"))


def resample(
    pixels: Pixels, window: Window, filter: Filter, fill: Sequence[int] | None = None
) -> Pixels:
    """Returns the window's pixels, and never computes those outside it."""
    result: Pixels
    x, y = max(window.left, 0), max(window.top, 0)
    width = min(window.left + window.width, window.resized_width) - x
    height = min(window.top + window.height, window.resized_height) - y
    if filter == "nearest":
        rows = _nearest(pixels.shape[0], window.resized_height, y, height)
        columns = _nearest(pixels.shape[1], window.resized_width, x, width)
        result = pixels[rows[:, None], columns]
    else:
        down, top, bottom = _span(pixels.shape[0], window.resized_height, y, height)
        across, left, right = _span(pixels.shape[1], window.resized_width, x, width)
        part = np.ascontiguousarray(pixels[down, across])
        result = _interpolate(part, (left, top, right, bottom), (width, height), filter)
    if (width, height) == (window.width, window.height):
        return result
    above, before = y - window.top, x - window.left
    margins = above, window.height - height - above, before, window.width - width - before
    border = cv2.BORDER_CONSTANT if fill else cv2.BORDER_REPLICATE
    return np.asarray(cv2.copyMakeBorder(result, *margins, border, value=fill or ()), np.uint8)


def _nearest(side: int, resized: int, start: int, count: int) -> np.ndarray:
    """Returns the source pixel under the centre of each of `count` resized pixels.

    Pillow adds up its steps, so their rounding decides where a centre lies between two pixels.
    """
    if resized > _MAX_ADDED_STEPS:
        return (2 * np.arange(start, start + count) + 1) * side // (2 * resized)
    steps = np.full(start + count, side / resized)
    steps[0] /= 2
    return steps.cumsum()[start:].astype(np.int64)


def _span(side: int, resized: int, start: int, count: int) -> tuple[slice, float, float]:
    """Returns the source pixels that a filter can reach, and the window's edges among them."""
    low, high = start * side / resized, (start + count) * side / resized
    reach = 3 * max(1, side / resized) + 1
    first = max(0, math.floor(low - reach))
    return slice(first, math.ceil(high + reach)), low - first, high - first


def _interpolate(
    part: Pixels, box: tuple[float, float, float, float], size: tuple[int, int], filter: Filter
) -> Pixels:
    if filter != "bilinear-opencv":
        kind = Image.Resampling[filter.upper()]
        return np.asarray(Image.fromarray(part).resize(size, kind, box))
    step_x, step_y = (box[2] - box[0]) / size[0], (box[3] - box[1]) / size[1]
    to_source = np.array(
        [[step_x, 0, box[0] + (step_x - 1) / 2], [0, step_y, box[1] + (step_y - 1) / 2]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(part, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)
