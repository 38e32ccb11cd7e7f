"""Launches kernels/instance_norm.cu."""

import functools
from typing import Any, NamedTuple

import cupy
import numpy as np

from foveate.backends.cuda.kernels import C_TYPES, kernel
from foveate.repository.manifest import Precision

_FILE = "instance_norm.cu"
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
    source, scale, bias = map(np.uintp, inputs)
    planes = layout.batch * layout.channels
    affines, parts = np.uintp(workspace), np.uintp(workspace + planes * _AFFINE_BYTES)
    c_type = C_TYPES[layout.precision]

    run = layout.pixel_stride or layout.pixels  # values that lie side by side
    pack = _PACK_BYTES // (2 if layout.precision == "fp16" else 4)
    if run % pack or (inputs[0] | output) % _PACK_BYTES:
        pack = 1
    if layout.pixel_stride:
        columns = run // pack
        order, across, deep = "interleaved", layout.batch, -(-columns // _THREADS)
        steps = -(-layout.pixels // max(1, _THREADS // columns))
        shape = [layout.pixels, columns, layout.channels]
    else:
        order, across, deep = "planar", planes, 1
        steps = -(-run // pack // _THREADS)
        shape = [run // pack]
    # Enough blocks to fill the GPU once, unless that leaves each too little to do.
    part_count = min(_resident_blocks() // (across * deep), steps // _MIN_PACKS_PER_THREAD)
    part_count = min(max(part_count, 1), _MAX_PARTS)

    def launch(name: str, grid: tuple[int, ...], *arguments: object) -> None:
        kernel(_FILE, name)(grid, (_THREADS,), arguments, stream=stream)

    grid, sizes = (across, part_count, deep), [np.int32(size) for size in shape]
    counts = (np.int32(part_count), np.int32(layout.channels))
    variant = f"{order}<{c_type}, {pack}>"
    launch(f"measure_{variant}", grid, source, *sizes, parts)
    launch(
        f"combine<{c_type}>", (planes,), parts, *counts, scale, bias, np.float32(epsilon), affines
    )
    launch(f"apply_{variant}", grid, source, *sizes, affines, np.float32(slope), np.uintp(output))


@functools.cache
def _resident_blocks() -> int:
    multiprocessors: int = cupy.cuda.Device().attributes["MultiProcessorCount"]
    return multiprocessors * _BLOCKS_PER_MULTIPROCESSOR
