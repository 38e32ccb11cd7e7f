"""Finds how a HEIC file codes its colours, and turns them into BGR."""

import struct

import cv2
import numpy as np

from foveate.images import hdr
from foveate.images.heif.boxes import Property
from foveate.images.heif.unusual import require

Colours = tuple[int, int]
"""The matrix, by its number in ITU-T H.273, and whether the levels use their full range."""

LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)} | dict.fromkeys((2, 5, 6), (0.299, 0.114))
"""Red's and blue's, for each matrix that is taken."""
UNSTATED = -1


def stated(properties: list[Property], tile_properties: list[Property]) -> Colours:
    """The grid's word on them counts before its tiles'."""
    every = _stated_in(properties) + _stated_in(tile_properties)
    return every[0] if every else (UNSTATED, UNSTATED)


def factors(matrix: int) -> tuple[float, float, float, float]:
    """Says how much Cr adds to red, Cb and Cr to green, and Cb to blue."""
    red, blue = LUMA_SHARES[matrix]
    red_by_cr, blue_by_cb, green = 2 * (1 - red), 2 * (1 - blue), 1 - red - blue
    return red_by_cr, -blue * blue_by_cb / green, -red * red_by_cr / green, blue_by_cb


def to_bgr(planes: list[np.ndarray], colours: Colours) -> np.ndarray:
    """Converts 8-bit 4:2:0 levels with libheif's factors, as paint.cu does on a GPU."""
    (luma, *chroma), (matrix, full_range) = planes, colours
    require(matrix in LUMA_SHARES)
    red_by_cr, green_by_cb, green_by_cr, blue_by_cb = factors(matrix)
    weights = np.array([[1, blue_by_cb, 0], [1, green_by_cb, green_by_cr], [1, 0, red_by_cr]])
    weights = np.round(256 * weights) / 256 if full_range else weights * (1.1689, 1.1429, 1.1429)
    offsets = -weights @ (0 if full_range else 16, 128, 128)
    enlarged = cv2.resize(cv2.merge(chroma), luma.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return cv2.transform(cv2.merge([luma, enlarged]), np.column_stack([weights, offsets]))


def _stated_in(properties: list[Property]) -> list[Colours]:
    found = []
    for contents in (each for kind, each in properties if kind == b"colr"):
        if bytes(contents[:4]) == b"nclx":
            primaries, transfer, matrix, flags = struct.unpack(">4xHHHB", contents)
            coding = hdr.Coding(primaries, transfer)
            require(matrix in LUMA_SHARES and (primaries, transfer, matrix) != (2, 2, 2))
            found.append((matrix, flags >> 7))
        else:
            coding = hdr.coding_of_profile(bytes(contents[4:]))
        require(not coding.is_hdr and len(found) <= 1)
    return found
