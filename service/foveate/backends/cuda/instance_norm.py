"""Launches kernels/instance_norm.cu."""

import functools
from typing import Any, NamedTuple

import cupy
import numpy as np

from foveate.backends.cuda.kernels import C_TYPES
from foveate.backends.cuda.launch import Launch
from foveate.repository.manifest import Precision

_FILE = "instance_norm.cu"
TENSORS = np.dtype([(name, np.int64) for name in ("input", "residual", "output", "pixels")])
"""The kernel's `Tensors`: three device addresses, and the pixels in one picture."""
_THREADS = 256
_PACK_BYTES = 16
_MAX_PARTS = 1024
_BLOCKS_PER_MULTIPROCESSOR = 3
_MIN_PACKS_PER_THREAD = 4
_MOMENTS_BYTES, _AFFINE_BYTES = 12, 8


class Layout(NamedTuple):
    batch: int
    channels: int
    pixels: int
    precision: Precision
    pixel_stride: int | None = None
    """For NHWC, the values in a pixel, padding included. None is NCHW."""


class Weights(NamedTuple):
    channels: int
    scale: int
    bias: int
    """The device addresses of a number for each channel."""
    epsilon: float
    slope: float


def workspace_bytes(batch: int, channels: int) -> int:
    return batch * channels * (_AFFINE_BYTES + _MAX_PARTS * _MOMENTS_BYTES)


def instance_norm(
    layout: Layout,
    inputs: tuple[int, int, int],
    output: int,
    workspace: int,
    epsilon: float,
    slope: float,
    stream: Any,
) -> None:
    """`inputs` are the device addresses of the tensor, its scales and its biases.

    Negative outputs are multiplied by `slope`: 0 is a ReLU, and 1 is no activation.
    """
    source, scale, bias = inputs
    given: tuple[object, ...] = (np.array((source, 0, output, layout.pixels), TENSORS),)
    run = layout.pixel_stride or layout.pixels  # values that lie side by side
    pack = _PACK_BYTES // (2 if layout.precision == "fp16" else 4)
    if run % pack or (source | output) % _PACK_BYTES:
        pack = 1
    if layout.pixel_stride:
        columns = run // pack
        order, across, deep = "interleaved", layout.batch, -(-columns // _THREADS)
        steps = -(-layout.pixels // max(1, _THREADS // columns))
        given += np.int32(columns), np.int32(layout.channels)
    else:
        order, across, deep = "planar", layout.batch * layout.channels, 1
        steps = -(-run // pack // _THREADS)
    # Enough blocks to fill the GPU once, unless that leaves each too little to do.
    parts = min(_resident_blocks() // (across * deep), steps // _MIN_PACKS_PER_THREAD)
    c_type = C_TYPES[layout.precision]
    passes = _Passes(f"{order}<{c_type}, {pack}>", (across, max(parts, 1), deep), given)
    weights = Weights(layout.channels, scale, bias, epsilon, slope)
    for launch in passes.launches(weights, c_type, layout.batch, workspace):
        launch.enqueue(stream)


def any_size_launches(tensors: int, stored: int, weights: Weights, workspace: int) -> list[Launch]:
    """The launches for one NHWC picture in FP16, whose pixels hold `stored` values.

    They read a TENSORS record at the device address `tensors` each time that they run. The
    weights are FP32.
    """
    columns = stored * 2 // _PACK_BYTES
    given = np.uintp(tensors), np.int32(columns), np.int32(weights.channels)
    grid = 1, _resident_blocks(), -(-columns // _THREADS)
    passes = _Passes("interleaved<__half, 8, const Tensors*>", grid, given)
    return passes.launches(weights, "float", 1, workspace)


class _Passes(NamedTuple):
    """What the two passes over a tensor share."""

    variant: str
    grid: tuple[int, int, int]
    given: tuple[object, ...]

    def launches(self, weights: Weights, c_type: str, batch: int, workspace: int) -> list[Launch]:
        planes = batch * weights.channels
        affines, parts = np.uintp(workspace), np.uintp(workspace + planes * _AFFINE_BYTES)
        counts = np.int32(self.grid[1]), np.int32(weights.channels)
        numbers = np.uintp(weights.scale), np.uintp(weights.bias), np.float32(weights.epsilon)
        steps = [
            (f"measure_{self.variant}", self.grid, (*self.given, parts)),
            (f"combine<{c_type}>", (planes,), (parts, *counts, *numbers, affines)),
            (f"apply_{self.variant}", self.grid, (*self.given, affines, np.float32(weights.slope))),
        ]
        return [Launch(_FILE, name, grid, _THREADS, arguments) for name, grid, arguments in steps]


@functools.cache
def _resident_blocks() -> int:
    multiprocessors: int = cupy.cuda.Device().attributes["MultiProcessorCount"]
    return min(multiprocessors * _BLOCKS_PER_MULTIPROCESSOR, _MAX_PARTS)
