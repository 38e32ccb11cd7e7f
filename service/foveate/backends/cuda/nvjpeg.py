"""nvJPEG's batched decoder, on the GPU's JPEG hardware."""

import ctypes
import functools
import weakref
from ctypes import POINTER, byref, c_int, c_uint, c_void_p

import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from foveate.images.records import Pictures

_BACKEND_HARDWARE = 3
_OUTPUT_BGRI = 6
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
