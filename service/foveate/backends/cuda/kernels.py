"""Compiles the CUDA sources in kernels/ with NVRTC, and launches the one that prepares pictures."""

import functools
from importlib.resources import files
from typing import Any

import cupy
import numpy as np

from foveate.images.records import VIEW, Views
from foveate.repository.manifest import Precision
from foveate.tasks.input import Input

OPTIONS = ("--std=c++17",)
C_TYPES: dict[Precision, str] = {"fp16": "__half", "fp32": "float"}
_TILE = 16
_VIEWS_AT_ONCE = 32  # as in preprocess.cu
_NORMALIZATION = np.dtype(
    [("gain", "f4", 3), ("bias", "f4", 3), ("fill", "f4", 3), ("rgb", "i4"), ("padded", "i4")]
)


def source(file: str) -> str:
    return (files("foveate") / "kernels" / file).read_text()


@functools.cache
def kernel(file: str, name: str) -> Any:
    """The RawKernel for a C++ name, such as a template with its arguments."""
    module = cupy.RawModule(code=source(file), options=OPTIONS, name_expressions=[name])
    return module.get_function(name)


def by_value(struct: bytes) -> np.ndarray:
    """Makes a kernel's argument. CuPy would describe an array's fields anew at each launch."""
    return np.frombuffer(struct, (np.void, len(struct)))


def _tiles(width: int, height: int, pictures: int = 1) -> tuple[int, int, int]:
    return -(-width // _TILE), -(-height // _TILE), pictures


class Preprocessor:
    def __init__(self, spec: Input, precision: Precision) -> None:
        filter = spec.filter.upper().replace("-", "_")
        name = f"preprocess<{C_TYPES[precision]}, {filter}, {spec.planes}>"
        self._kernel = kernel("preprocess.cu", name)
        by_plane = (np.resize(each, 3) for each in (spec.gain, spec.bias, spec.fill or 0))
        flags = spec.channels == "rgb", bool(spec.fill)
        self._value_bytes = 2 if precision == "fp16" else 4
        self._normalization = by_value(np.array((*by_plane, *flags), _NORMALIZATION).tobytes())

    def launch(self, views: Views, shape: tuple[int, ...], tensor: int, stream: Any) -> None:
        """Queues the writing of the views into the tensor of this shape at the address `tensor`."""
        _, planes, height, width = shape
        for first in range(0, len(views), _VIEWS_AT_ONCE):
            some = views[first : first + _VIEWS_AT_ONCE]
            packed = by_value(some.tobytes().ljust(_VIEWS_AT_ONCE * VIEW.itemsize))
            target = np.uintp(tensor + first * planes * height * width * self._value_bytes)
            arguments = packed, self._normalization, target
            self._kernel(_tiles(width, height, len(some)), (_TILE, _TILE), arguments, stream=stream)
