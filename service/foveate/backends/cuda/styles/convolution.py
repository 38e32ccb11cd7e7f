"""Prepares a layer for kernels/convolution.cu: its tiling, and the order of its weights."""

from typing import NamedTuple

import numpy as np

from foveate.repository.graph.layers import Layer

FILE = "convolution.cu"
PICTURE = np.dtype([(name, np.int64) for name in ("input", "output", "width", "height")])
"""The kernel's `Picture`: two device addresses, and the output's size."""
_WARPS, _TILE_WIDTH, _STEP, _PACK = 4, 16, 16, 8  # as in the kernel
THREADS = 32 * _WARPS
_SHARED_BYTES = 48 << 10  # every GPU gives a block this much


class Tiling(NamedTuple):
    """The kernel's last four template arguments, which it explains."""

    depth: int
    rows: int
    packs: int
    warps_down: int


def stored_channels(channels: int) -> int:
    """A tensor's pixels are filled up with zeros to whole packs of 16 bytes."""
    return channels + -channels % _PACK


class Convolution:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._outputs, self._inputs = map(stored_channels, layer.weights.shape[:2])
        self._side = layer.weights.shape[-1]
        self._steps = -(-self._inputs // _STEP)
        self.tiling = self._largest_tiling()

    @property
    def name(self) -> str:
        """The kernel's name in C++."""
        layer = self._layer
        shape = self._inputs, self._outputs, self._side, layer.stride, layer.upsampling
        return f"convolve<{', '.join(map(str, [*shape, layer.padding.upper(), *self.tiling]))}>"

    @property
    def slices(self) -> int:
        """How many blocks share a tile's output channels."""
        return self._outputs * self.tiling.warps_down // (_WARPS * self.tiling.packs * _PACK)

    def biases(self) -> np.ndarray:
        bias = self._layer.bias
        return np.pad(bias, (0, self._outputs - len(bias))).astype(np.float32)

    def weights(self) -> np.ndarray:
        """Each lane finds its four weights for a matrix product side by side.

        PTX's `mma` fixes which rows and columns a lane holds. The output channels are dealt to the
        columns so that a lane's results are neighbours in the output.
        """
        given, side = self._layer.weights, self._side
        weights = np.zeros((self._outputs, self._steps * _STEP, side, side), np.float16)
        weights[: given.shape[0], : given.shape[1]] = given
        # An output channel is (g)roup, (q)uarter, (p)ack and (o)dd or even. An input channel is
        # (s)tep, (h)alf, (l)ane of four and (i) odd or even.
        split = weights.reshape(-1, 4, self.tiling.packs, 2, self._steps, 2, 4, 2, side, side)
        return np.ascontiguousarray(np.einsum("gqposhliyx->gsxypqolhi", split))

    def _largest_tiling(self) -> Tiling:
        """The more rows a block makes at once, the less often it reads each weight."""
        all_packs, side, stride = self._outputs // _PACK, self._side, self._layer.stride
        packs = 1 if all_packs % 2 else 2  # four are no faster, and run out of registers
        warps_down = next(n for n in (1, 2, 4) if all_packs // packs % (_WARPS // n) == 0)

        def fits(rows: int, depth: int) -> bool:
            width, height = ((n - 1) * stride + side for n in (_TILE_WIDTH, rows * warps_down))
            patch_bytes = width * height * (depth + _PACK) * 2
            return self._steps * _STEP % depth == 0 and patch_bytes <= _SHARED_BYTES

        return next(
            Tiling(depth, rows, packs, warps_down)
            for rows in (8, 4, 2)
            for depth in (128, 64, 32, 16)
            if fits(rows, depth)
        )
