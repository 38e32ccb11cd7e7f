"""Works out where each layer's tensors lie, for a picture of any size."""

import math
from collections.abc import Sequence

import numpy as np

from foveate.backends.cuda.instance_norm import TENSORS
from foveate.backends.cuda.styles.convolution import PICTURE, stored_channels
from foveate.images.geometry import Size
from foveate.repository.graph.layers import Layer

ROW = np.dtype([("convolution", PICTURE), ("norm", TENSORS)])
"""What a layer's kernels need to know of a picture. A table has a row for each layer."""
_ALIGNED_CELLS = 16  # a cell has 16 bytes or a multiple, and tensors begin at multiples of 256


class Tensors:
    """Tensor 0 is the input, and tensor i + 1 is layer i's output, which is normalized in place.

    Sizes are counted in cells. A cell is the square of the picture that is one pixel of the
    smallest tensor.
    """

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._cell = math.lcm(*(layer.size.denominator for layer in layers))
        self._sides = np.array([int(layer.size * self._cell) for layer in layers])
        channels = [stored_channels(n) for n in (3, *(len(layer.weights) for layer in layers))]
        sizes = 2 * np.array(channels) * np.array([self._cell, *self._sides]) ** 2
        residuals = [layer.norm.residual if layer.norm else None for layer in layers]
        # 0 stands for none, since no norm adds the input.
        self._residuals = np.array([0 if index is None else index + 1 for index in residuals])
        self._offsets, self._cell_bytes = _share_memory(sizes.tolist(), self._residuals.tolist())

    def bytes_for(self, size: Size) -> int:
        return self._cell_bytes * self._cells(size)

    def table(self, size: Size, memory: int) -> np.ndarray:
        """The rows for tensors that lie in the memory at this device address."""
        addresses = memory + self._offsets * self._cells(size)
        widths, heights = (side // self._cell * self._sides for side in size)
        residuals = np.where(self._residuals, addresses[self._residuals], 0)
        inputs, outputs = addresses[:-1], addresses[1:]
        fields = inputs, outputs, widths, heights, outputs, residuals, outputs, widths * heights
        return np.stack(fields, axis=1).view(ROW).ravel()

    def _cells(self, size: Size) -> int:
        cells = size[0] * size[1] // self._cell**2
        return cells + -cells % _ALIGNED_CELLS


def _share_memory(sizes: list[int], residuals: list[int]) -> tuple[np.ndarray, int]:
    """Each tensor's offset, and the total. A tensor takes the first slot that is no longer read."""
    last_reader = list(range(len(sizes)))  # layer i reads tensor i
    for layer, tensor in enumerate(residuals):
        if tensor:
            last_reader[tensor] = layer
    slots = [0]
    for layer in range(len(residuals)):
        taken = {slot for tensor, slot in enumerate(slots) if last_reader[tensor] >= layer}
        slots.append(min(set(range(len(taken) + 1)) - taken))
    slot_sizes = np.zeros(max(slots) + 1, np.int64)
    np.maximum.at(slot_sizes, slots, sizes)
    return (slot_sizes.cumsum() - slot_sizes)[slots], int(slot_sizes.sum())
