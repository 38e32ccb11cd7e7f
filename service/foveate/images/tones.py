"""Brings samples of any depth, with or without transparency, to opaque 8-bit ones."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from foveate.errors import UnsupportedMedia
from foveate.images.records import Pixels

_BAND = 1 << 20
# Resampling and colour conversion leave floats a little outside their range.
_OVERSHOOT = 0.1
# A sensor's hot pixels are scattered: they fill no square of this size, and are under this share.
_SMALLEST_OBJECT = np.ones((3, 3), np.uint8)
_MAX_HOT_SHARE = 0.05
_QUARTER = (1 << 14) - 1  # of the 16-bit range. Samples of up to 14 bits never pass it
_NARROW_BLACK, _NARROW_WHITE = 16, 235  # in 8 bits


@dataclass
class Samples:
    """Holds a picture's numbers as its file stores them."""

    colours: np.ndarray
    """The axes are row, column and channel."""
    mode: str
    """This names the channels as Pillow does: L, RGB or CMYK."""
    stated_white: int | None = None
    opacity: np.ndarray | None = None
    premultiplied: bool = False
    inverted: bool = False
    """Whether 0 stands for white."""

    @classmethod
    def of(cls, array: np.ndarray, stated_white: int | None = None) -> "Samples":
        """Splits an array of grey or RGB, with or without an opacity as its last channel."""
        array = np.atleast_3d(array)
        mode = "RGB" if array.shape[2] >= 3 else "L"
        opacity = array[..., -1] if array.shape[2] > len(mode) else None
        return cls(array[..., : len(mode)], mode, stated_white, opacity)

    def widen_range(self) -> None:
        """Stretches video's narrow range of levels over the whole of the samples' integer type."""
        dtype = self.colours.dtype
        white = self.stated_white = np.iinfo(dtype).max
        levels = np.arange(white + 1) * 256 / (white + 1)
        widened = np.interp(levels, (_NARROW_BLACK, _NARROW_WHITE), (0, white))
        self.colours = widened.round().astype(dtype)[self.colours]

    def to_image(self, bits: int | None = None) -> Image.Image:
        """Scales to 8 bits. `bits` gives a deep sample's real depth, whatever the file says."""
        white = self._white(bits)
        pixels, mode = to_8_bits(self.colours, white), self.mode
        height, width = pixels.shape[:2]
        if self.inverted:
            pixels = 255 - pixels
        if self.opacity is not None:
            opacity = to_8_bits(self.opacity, _opaque(self.opacity, white))
            pixels = np.dstack([np.broadcast_to(pixels, (height, width, 3)), opacity])
            mode = "RGBa" if self.premultiplied else "RGBA"
        packed = np.ascontiguousarray(pixels)
        image = Image.frombuffer(mode, (width, height), packed, "raw", mode, 0, 1)
        return image.convert("RGBA") if mode == "RGBa" else image

    def _white(self, bits: int | None) -> float:
        if bits and self.colours.itemsize > 1 and not _are_fractions(self.colours):
            return (1 << bits) - 1
        if self.stated_white:
            return self.stated_white
        if self.colours.dtype.name != "uint16":
            return _usual_white(self.colours)
        if passes(self.colours, _QUARTER) or self.colours.min() == self.colours.max():
            return 65535
        high = self.colours.max(where=self.colours <= _QUARTER, initial=0)
        raise UnsupportedMedia(
            f"This picture's 16-bit samples reach only {high}, apart from any hot pixels, and the "
            "file does not say how many of their bits are used. Give the option `bits`: bits=12 "
            "for a 12-bit camera, or bits=16 if the picture really is that dark."
        )


def passes(samples: np.ndarray, level: float) -> bool:
    """Whether the picture has something brighter than `level`, apart from hot pixels."""
    bright = np.zeros(samples.shape[:2], bool)
    for channel in np.moveaxis(samples, 2, 0):
        bright |= channel > level
    if not (count := np.count_nonzero(bright)):
        return False
    if count > _MAX_HOT_SHARE * bright.size:
        return True
    if cv2.erode(bright.view(np.uint8), _SMALLEST_OBJECT, borderValue=0).any():
        return True
    # Specks on a blank ground are all that there is to see, so they are the picture.
    ground = samples[np.unravel_index(bright.argmin(), bright.shape)]
    return bool((samples == ground).all(where=~bright[..., None]))


@np.errstate(invalid="ignore")  # NaN, which marks missing data, becomes black
def to_8_bits(samples: np.ndarray, white: float) -> Pixels:
    """Scales samples so that `white` becomes 255. It works in bands, to hold few floats."""
    if samples.dtype == np.uint8 and white == 255:
        return samples
    result = np.empty(samples.shape, np.uint8)
    rows = max(1, _BAND // samples[0].size)
    for top in range(0, len(samples), rows):
        band = np.nan_to_num(samples[top : top + rows] * np.float32(255 / white), copy=False)
        result[top : top + rows] = band.clip(0, 255, out=band).round(out=band)
    return result


def on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode in ("RGB", "L") else image.convert("RGB")
    if image.mode == "La":  # which Pillow converts to nothing else
        image = image.convert("LA")
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    paper = Image.new("RGB", image.size, "white")
    paper.paste(layer, mask=layer)
    return paper


def _opaque(opacity: np.ndarray, white: float) -> float:
    """Returns the value for fully opaque, which may have 16 bits beside 12-bit colours."""
    if opacity.dtype.name not in ("bool", "uint8", "uint16"):
        return _usual_white(opacity)
    return white if opacity.max() <= white else np.iinfo(opacity.dtype).max


def _range(samples: np.ndarray) -> tuple[float, float]:
    return float(np.fmin.reduce(samples, None)), float(np.fmax.reduce(samples, None))


def _are_fractions(samples: np.ndarray) -> bool:
    if samples.dtype.kind != "f":
        return False
    low, high = _range(samples)
    return low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT


def _usual_white(samples: np.ndarray) -> float:
    """Returns the top of the usual range that the samples fit and make use of, or refuses them."""
    if _are_fractions(samples):
        return 1
    low, high = _range(samples)
    for white in (2**8 - 1, 2**16 - 1, 2**32 - 1):
        fits = low >= -_OVERSHOOT * white and high <= white * (1 + _OVERSHOOT)
        if fits and passes(np.atleast_3d(samples), white / 4):
            return white
    raise UnsupportedMedia(
        f"This file has {samples.dtype.name} samples from {low:g} to {high:g}, and nothing says "
        "which value is black and which is white. If black is 0, give the option `bits`, such as "
        "bits=12 for a white of 4,095. Or save it with 8-bit or 16-bit unsigned samples."
    )
