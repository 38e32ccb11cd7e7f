"""nvJPEG's batched decoder, on the GPU's JPEG hardware, and its encoder, on the CUDA cores."""

import ctypes
import functools
import weakref
from ctypes import POINTER, byref, c_int, c_size_t, c_uint, c_void_p
from typing import Any

import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from foveate.images.encode import QUALITY
from foveate.images.geometry import Size
from foveate.images.records import Pictures

_BACKEND_HARDWARE = 3
_OUTPUT_BGRI = _INPUT_BGRI = 6
_CHROMA_420 = 2
_UPSAMPLING_WITH_INTERPOLATION = 1 << 5
_STATUSES = (
    "success", "not initialized", "invalid parameter", "bad JPEG", "JPEG not supported",
    "allocator failure", "execution failed", "architecture mismatch", "internal error",
    "implementation not supported", "incomplete bitstream",
)  # fmt: skip
_IMAGE = np.dtype([("channel", np.uintp, 4), ("pitch", np.uintp, 4)])  # nvjpegImage_t
_SIGNATURES = {
    "nvjpegCreateEx": [c_int, c_void_p, c_void_p, c_uint, POINTER(c_void_p)],
    "nvjpegJpegStateCreate": [c_void_p, POINTER(c_void_p)],
    "nvjpegJpegStateDestroy": [c_void_p],
    "nvjpegDecodeBatchedInitialize": [c_void_p, c_void_p, c_int, c_int, c_int],
    "nvjpegDecodeBatched": [c_void_p] * 6,
    "nvjpegCreateSimple": [POINTER(c_void_p)],
    "nvjpegEncoderStateCreate": [c_void_p, POINTER(c_void_p), c_void_p],
    "nvjpegEncoderParamsCreate": [c_void_p, POINTER(c_void_p), c_void_p],
    "nvjpegEncoderParamsSetQuality": [c_void_p, c_int, c_void_p],
    "nvjpegEncoderParamsSetSamplingFactors": [c_void_p, c_int, c_void_p],
    "nvjpegEncodeImage": [c_void_p] * 4 + [c_int] * 3 + [c_void_p],
    "nvjpegEncodeRetrieveBitstream": [c_void_p] * 3 + [POINTER(c_size_t), c_void_p],
}


class NvjpegError(Exception):
    pass


@functools.cache
def library() -> ctypes.CDLL:
    nvjpeg = ctypes.CDLL(load_nvidia_dynamic_lib("nvjpeg").abs_path)
    for name, arguments in _SIGNATURES.items():
        getattr(nvjpeg, name).argtypes = arguments
    return nvjpeg


def _call(name: str, *arguments: object) -> None:
    if status := getattr(library(), name)(*arguments):
        raise NvjpegError(f"{name}: {dict(enumerate(_STATUSES)).get(status, status)}")


class HardwareDecoder:
    """Raises NvjpegError on a GPU that has none.

    It repeats subsampled chroma, or with `interpolate` does as libjpeg does, which is slower.
    """

    def __init__(self, interpolate: bool = False) -> None:
        self.handle = c_void_p()
        flags = _UPSAMPLING_WITH_INTERPOLATION if interpolate else 0
        _call("nvjpegCreateEx", _BACKEND_HARDWARE, None, None, flags, byref(self.handle))


class DecoderState:
    """Decodes one batch at a time. Several states keep the hardware busy."""

    def __init__(self, decoder: HardwareDecoder) -> None:
        self._handle = decoder.handle
        self._state = c_void_p()
        self._batch_size = 0
        _call("nvjpegJpegStateCreate", self._handle, byref(self._state))
        # A card has few states. At exit, other threads may still be using theirs.
        weakref.finalize(self, library().nvjpegJpegStateDestroy, self._state).atexit = False

    def decode(self, jpegs: Pictures, targets: np.ndarray, stream: int) -> None:
        """Queues packed BGR rows to be written at the device addresses `targets`.

        The hardware may write before earlier work on `stream` has run, so the targets must be
        idle already.
        """
        sources = np.ascontiguousarray(jpegs["address"])
        sizes = np.ascontiguousarray(jpegs["jpeg_size"])
        images = np.zeros(len(jpegs), _IMAGE)
        images["channel"][:, 0] = targets
        images["pitch"][:, 0] = 3 * jpegs["stored_width"]
        state = (self._handle, self._state)
        try:
            if self._batch_size != len(jpegs):
                _call("nvjpegDecodeBatchedInitialize", *state, len(jpegs), 1, _OUTPUT_BGRI)
                self._batch_size = len(jpegs)
            arrays = (sources.ctypes.data, sizes.ctypes.data, images.ctypes.data)
            _call("nvjpegDecodeBatched", *state, *arrays, stream)
        except NvjpegError:
            self._batch_size = 0  # a failed batch leaves the state to be initialized again
            raise


class Encoder:
    """Makes one 4:2:0 JPEG at a time."""

    MIN_SIDE = 64  # nvJPEG has had faults with tiny pictures, and those are cheap anywhere

    def __init__(self) -> None:
        self._handle, self._state, self._options = c_void_p(), c_void_p(), c_void_p()
        _call("nvjpegCreateSimple", byref(self._handle))
        _call("nvjpegEncoderStateCreate", self._handle, byref(self._state), None)
        _call("nvjpegEncoderParamsCreate", self._handle, byref(self._options), None)
        _call("nvjpegEncoderParamsSetQuality", self._options, QUALITY, None)
        _call("nvjpegEncoderParamsSetSamplingFactors", self._options, _CHROMA_420, None)

    def encode(self, bgr: int, size: Size, stream: Any) -> np.ndarray:
        """Waits for `stream`. The file is no longer than the packed rows at the address `bgr`."""
        image = np.zeros(1, _IMAGE)
        image["channel"][0, 0], image["pitch"][0, 0] = bgr, 3 * size[0]
        state, length = (self._handle, self._state), c_size_t()
        source = (image.ctypes.data, _INPUT_BGRI, *size)
        _call("nvjpegEncodeImage", *state, self._options, *source, stream.ptr)
        _call("nvjpegEncodeRetrieveBitstream", *state, None, byref(length), stream.ptr)
        stream.synchronize()
        if length.value > 3 * size[0] * size[1]:
            raise NvjpegError(f"A JPEG of {size} pixels came to {length.value} bytes")
        jpeg = np.empty(length.value, np.uint8)
        _call("nvjpegEncodeRetrieveBitstream", *state, jpeg.ctypes.data, byref(length), stream.ptr)
        stream.synchronize()
        return jpeg[: length.value]
