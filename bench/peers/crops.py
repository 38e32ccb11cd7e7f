"""The centre crop on the CPU. Apart from network.py, so that a decoder needs no PyTorch."""

import cv2
import numpy as np

RESIZE, CROP = 256, 224

cv2.setNumThreads(1)


def crop_span(side, short_side):
    """The part of a side that the centre crop shows."""
    half = short_side * CROP / RESIZE / 2
    return slice(round(side / 2 - half), round(side / 2 + half))


def decode_on_cpu(data):
    rgb = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
    rows, columns = (crop_span(side, min(rgb.shape[:2])) for side in rgb.shape[:2])
    # By way of twice the size: INTER_AREA is several times slower at any other ratio.
    doubled = cv2.resize(rgb[rows, columns], (2 * CROP, 2 * CROP))
    return cv2.resize(doubled, (CROP, CROP), interpolation=cv2.INTER_AREA)
