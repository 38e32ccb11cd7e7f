"""Decodes a phone's grid of tiles on the CPU, from the same parts as the GPU does."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import cv2
import numpy as np

from foveate.images.geometry import Box
from foveate.images.heif import colours, libde265
from foveate.images.heif.grid import Grid
from foveate.images.heif.unusual import require
from foveate.images.heif.view import View

_THREADS = 4


def decode_grid(grid: Grid, boxes: Sequence[Box]) -> np.ndarray:
    """Returns the upright BGR pixels, which are black where no box needs a tile.

    Raises `Unusual` if the tiles are not as the file states.
    """
    width, height = grid.tile_size
    views = (grid.view.cut(box.clipped(grid.view.size)) for box in boxes)
    wanted = {place for view in views for place in product(*grid.under(view))}
    joined = np.zeros((len(grid.tiles) // grid.columns, height, grid.columns, width, 3), np.uint8)

    def decode(place: tuple[int, ...]) -> None:
        row, column = place
        joined[row, :, column] = _decode_tile(grid, grid.tiles[row * grid.columns + column])

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(decode, sorted(wanted)))
    return _seen_in(grid.view, joined.reshape(-1, grid.columns * width, 3))


def _decode_tile(grid: Grid, slices: list[memoryview]) -> np.ndarray:
    frame = libde265.decode(grid.parameter_sets + slices, grid.tile_size)
    luma, cb, _ = frame.planes
    require(luma.shape[::-1] == grid.tile_size and luma.nbytes == luma.size == 4 * cb.nbytes)
    is_stated = colours.UNSTATED not in grid.colours
    return colours.to_bgr(frame.planes, grid.colours if is_stated else frame.colours)


def _seen_in(view: View, pixels: np.ndarray) -> np.ndarray:
    steps = np.array([view.right, view.down, view.origin], complex)
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
    return cv2.warpAffine(pixels, np.stack([steps.real, steps.imag]), view.size, flags=flags)
