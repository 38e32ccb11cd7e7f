"""Brings samples of any depth, with or without transparency, to opaque 8-bit ones."""

import numpy as np
from PIL import Image

from foveate.errors import UnsupportedMedia
from foveate.images.records import Pixels

_BAND = 1 << 20
# Resampling and colour conversion leave floats a little outside their range.
_OVERSHOOT = 0.1


@np.errstate(invalid="ignore")  # NaN, which marks missing data, becomes black
def to_8_bits(samples: np.ndarray, white: float) -> Pixels:
    """Works in bands, so that the picture never exists as floats."""
    if samples.dtype == np.uint8 and white == 255:
        return samples
    result = np.empty(samples.shape, np.uint8)
    rows = max(1, _BAND // samples[0].size)
    for top in range(0, len(samples), rows):
        band = np.nan_to_num(samples[top : top + rows] * np.float32(255 / white), copy=False)
        result[top : top + rows] = band.clip(0, 255, out=band).round(out=band)
    return result


def find_white(samples: np.ndarray) -> float:
    """For types with no agreed range: the usual range that the samples fit, and make use of."""
    low, high = float(np.fmin.reduce(samples, None)), float(np.fmax.reduce(samples, None))
    if samples.dtype.kind == "f" and low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return 1
    for white in (2**8 - 1, 2**16 - 1, 2**32 - 1):
        if low >= -_OVERSHOOT * white and white / 4 < high <= white * (1 + _OVERSHOOT):
            return white
    raise UnsupportedMedia(
        f"This TIFF has {samples.dtype.name} samples from {low:g} to {high:g}, and nothing says "
        "which value is black and which is white. Save it with 8-bit or 16-bit unsigned samples, "
        "or with floats from 0 to 1."
    )


def scale_deep_grey(image: Image.Image) -> Image.Image:
    """`convert` would clip 16-bit grey to white."""
    if not image.mode.startswith("I"):
        return image
    samples = np.asarray(image)
    grey = to_8_bits(samples, 65535)
    if "transparency" in image.info:
        grey[samples == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode in ("RGB", "L") else image.convert("RGB")
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    paper = Image.new("RGB", image.size, "white")
    paper.paste(layer, mask=layer)
    return paper
