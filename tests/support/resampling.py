"""The slow and plain way to resize and crop, for the two fast ways to be held against."""

import cv2
import numpy as np
from PIL import Image, ImageOps

from foveate.images.geometry import centre_crop, fit_and_pad

FILTERS = ["bilinear", "bicubic", "lanczos", "bilinear-opencv", "nearest"]
SIZES = [
    (1, 1),
    (1, 9),
    (17, 1),
    (2, 3),
    (101, 67),
    (224, 224),
    (256, 341),
    (500, 375),
    (1333, 777),
]


def windows(size):
    return [
        centre_crop(size, 256, (224, 224)),
        centre_crop(size, (97, 61), (97, 61)),
        fit_and_pad(size, 90),
    ]


def padded_by_pillow(bgr, spec):
    """The levels of each plane, for an input that is padded and perhaps grey."""
    picture = Image.fromarray(bgr[..., ::-1])
    colour = Image.new("RGB", (1, 1), spec.pad)
    if spec.channels == "grey":
        picture, colour = picture.convert("L"), colour.convert("L")
    filter = Image.Resampling[spec.filter.upper()]
    padded = ImageOps.pad(picture, spec.size, filter, colour.getpixel((0, 0)))
    planes = np.atleast_3d(padded).transpose(2, 0, 1)
    return planes[::-1] if spec.channels == "bgr" else planes


def assert_resampled(got, pixels, window, filter, levels=1.01):
    size = (window.resized_width, window.resized_height)
    if filter == "bilinear-opencv":
        whole = cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
    else:
        whole = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling[filter.upper()]))
    rows = np.minimum(window.top + np.arange(window.height), size[1] - 1)
    columns = np.minimum(window.left + np.arange(window.width), size[0] - 1)
    error = np.abs(got.astype(np.float64) - whole[np.ix_(rows, columns)])
    assert np.isfinite(error).all()
    # A cubic's weights add up to more than one, so a rounding between the passes can count twice.
    assert error.max() <= levels + (filter in ("bicubic", "lanczos"))
