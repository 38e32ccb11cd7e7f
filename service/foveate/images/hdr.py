"""Maps a picture of high dynamic range (HDR) to sRGB, as an ordinary screen shows it."""

import struct
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from foveate.images.tones import Samples, to_8_bits

_PQ, _HLG = 16, 18
_PAPER_WHITE, _HLG_PEAK = 203, 1000  # cd/m², from ITU-R BT.2408
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], "f")
# From the linear light of BT.2020's primaries (9) and of Display P3's (12).
_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
_KNEE = 0.75
"""Light above this share of paper white is compressed, to make room for the highlights."""
_PEAK_PERCENTILE, _PEAK_SIDE = 99.5, 256
_OVERSHOOT = 1.25
"""Lossy coding lifts some light by this much, which is better clipped than made room for."""
_BAND_PIXELS = 1 << 18
_ICC_TAGS = 132


class Coding(NamedTuple):
    """Says what a picture's levels mean, by the numbers of ITU-T H.273."""

    primaries: int
    transfer: int

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (_PQ, _HLG)


UNSTATED = Coding(2, 2)


def coding_of_profile(profile: bytes) -> Coding:
    """Reads the coding from an ICC profile's `cicp` tag, if it has one."""
    count = int.from_bytes(profile[_ICC_TAGS - 4 : _ICC_TAGS])
    entry = profile.find(b"cicp", _ICC_TAGS, _ICC_TAGS + 12 * count)
    start = int.from_bytes(profile[entry + 4 : entry + 8])
    if entry < 0 or start + 10 > len(profile):
        return UNSTATED
    return Coding(*struct.unpack_from("BB", profile, start + 8))


def to_srgb(samples: Samples, coding: Coding, white: int) -> Image.Image:
    """Maps PQ or HLG samples to 8-bit sRGB. `white` is the highest level that they can have."""
    height, width = samples.colours.shape[:2]
    levels = np.broadcast_to(samples.colours, (height, width, 3))
    signal = np.linspace(0, 1, white + 1)
    curve = (_pq_light(signal) if coding.transfer == _PQ else _hlg_scene(signal)).astype("f")

    sparse = levels[:: 1 + height // _PEAK_SIDE, :: 1 + width // _PEAK_SIDE]
    peak = float(np.percentile(_brightest(_light(sparse, curve, coding)), _PEAK_PERCENTILE))
    result = np.empty(levels.shape, np.uint8)
    rows = max(1, _BAND_PIXELS // width)
    for top in range(0, height, rows):
        light = _compressed(_light(levels[top : top + rows], curve, coding), peak / _OVERSHOOT)
        result[top : top + rows] = to_8_bits(_srgb_signal(light), 1)
    opacity = None if samples.opacity is None else to_8_bits(samples.opacity, white)
    mapped = replace(samples, colours=result, mode="RGB", stated_white=255, opacity=opacity)
    return mapped.to_image()


def _light(levels: np.ndarray, curve: np.ndarray, coding: Coding) -> np.ndarray:
    """Turns levels into linear light in sRGB's primaries, where a sheet of paper's white is 1."""
    light: np.ndarray = curve.take(levels, mode="clip")
    if coding.transfer == _HLG:  # it codes the scene, and the screen adds contrast
        light *= (light @ _BT2020_LUMINANCE)[..., None] ** 0.2 * (_HLG_PEAK / _PAPER_WHITE)
    if coding.primaries in _TO_SRGB:
        light = (light @ np.array(_TO_SRGB[coding.primaries], "f").T).clip(0)
    return light


def _compressed(light: np.ndarray, peak: float) -> np.ndarray:
    """Brings `peak` down to 1 by Reinhard's curve above the knee, and keeps each pixel's hue."""
    if peak <= 1:
        return light
    brightest = np.maximum(_brightest(light), _KNEE)
    over, most = (brightest - _KNEE) / (1 - _KNEE), (peak - _KNEE) / (1 - _KNEE)
    shown = _KNEE + (1 - _KNEE) * over * (1 + over / most**2) / (1 + over)
    return np.asarray(light * (shown / brightest)[..., None])


def _brightest(light: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]))


def _pq_light(signal: np.ndarray) -> np.ndarray:
    """Turns a PQ signal into the screen's light, by table 4 of ITU-R BT.2100."""
    root = signal ** (32 / 2523)
    ratio = np.maximum(root - 3424 / 4096, 0) / (2413 / 128 - 2392 / 128 * root)
    return np.asarray(ratio ** (16384 / 2610) * 10_000 / _PAPER_WHITE)


def _hlg_scene(signal: np.ndarray) -> np.ndarray:
    """Turns an HLG signal into the scene's light, by table 5 of ITU-R BT.2100."""
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.asarray(np.where(signal <= 0.5, signal**2 / 3, upper))


def _srgb_signal(light: np.ndarray) -> np.ndarray:
    upper = 1.055 * light ** (1 / 2.4) - 0.055
    return np.asarray(np.where(light <= 0.0031308, 12.92 * light, upper))
