"""Calls nvJPEG's encoder, which runs on the CUDA cores."""

import ctypes
import functools
from ctypes import POINTER, byref, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np
from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

from foveate.errors import Unavailable
from foveate.images.encode import QUALITY
from foveate.images.geometry import Size

BGRI = 6  # the input format for packed BGR
_CHROMA_420 = 2
_STATUSES = (
    "success", "not initialized", "invalid parameter", "bad JPEG", "JPEG not supported",
    "allocator failure", "execution failed", "architecture mismatch", "internal error",
    "implementation not supported", "incomplete bitstream",
)  # fmt: skip
_IMAGE = np.dtype([("channel", np.uintp, 4), ("pitch", np.uintp, 4)])  # nvjpegImage_t
_SIGNATURES = {
    "nvjpegCreateSimple": [POINTER(c_void_p)],
    "nvjpegEncoderStateCreate": [c_void_p, POINTER(c_void_p), c_void_p],
    "nvjpegEncoderParamsCreate": [c_void_p, POINTER(c_void_p), c_void_p],
    "nvjpegEncoderParamsSetQuality": [c_void_p, c_int, c_void_p],
    "nvjpegEncoderParamsSetSamplingFactors": [c_void_p, c_int, c_void_p],
    "nvjpegEncodeImage": [c_void_p] * 4 + [c_int] * 3 + [c_void_p],
    "nvjpegEncodeRetrieveBitstream": [c_void_p] * 3 + [POINTER(c_size_t), c_void_p],
}


class NvjpegError(Unavailable):
    pass


@functools.cache
def library() -> ctypes.CDLL:
    try:
        nvjpeg = ctypes.CDLL(load_nvidia_dynamic_lib("nvjpeg").abs_path)
    except DynamicLibNotFoundError:
        raise NvjpegError("nvJPEG is not installed") from None
    for name, arguments in _SIGNATURES.items():
        getattr(nvjpeg, name).argtypes = arguments
    return nvjpeg


def call(name: str, *arguments: object) -> None:
    if status := getattr(library(), name)(*arguments):
        raise NvjpegError(f"{name}: {dict(enumerate(_STATUSES)).get(status, status)}")


class Encoder:
    """Makes one 4:2:0 JPEG at a time."""

    MIN_SIDE = 64  # nvJPEG has had faults with tiny pictures, and those are cheap anywhere

    def __init__(self) -> None:
        self._handle, self._state, self._options = c_void_p(), c_void_p(), c_void_p()
        call("nvjpegCreateSimple", byref(self._handle))
        call("nvjpegEncoderStateCreate", self._handle, byref(self._state), None)
        call("nvjpegEncoderParamsCreate", self._handle, byref(self._options), None)
        call("nvjpegEncoderParamsSetQuality", self._options, QUALITY, None)
        call("nvjpegEncoderParamsSetSamplingFactors", self._options, _CHROMA_420, None)

    def encode(self, bgr: int, size: Size, stream: Any) -> np.ndarray:
        """Gives the JPEG of the packed rows at the device address `bgr`. It waits for `stream`."""
        image = np.zeros(1, _IMAGE)
        image["channel"][0, 0], image["pitch"][0, 0] = bgr, 3 * size[0]
        state, length = (self._handle, self._state), c_size_t()
        source = (image.ctypes.data, BGRI, *size)
        call("nvjpegEncodeImage", *state, self._options, *source, stream.ptr)
        call("nvjpegEncodeRetrieveBitstream", *state, None, byref(length), stream.ptr)
        stream.synchronize()
        if length.value > 3 * size[0] * size[1]:
            raise NvjpegError(f"A JPEG of {size} pixels came to {length.value} bytes")
        jpeg = np.empty(length.value, np.uint8)
        call("nvjpegEncodeRetrieveBitstream", *state, jpeg.ctypes.data, byref(length), stream.ptr)
        stream.synchronize()
        return jpeg[: length.value]
