"""The NVIDIA driver's library for NVDEC, the GPU's video decoder, and the structs that it takes.

PyNvVideoCodec wraps the same calls, but it does not tell its caller that a frame was damaged.
"""

import ctypes
import functools
from ctypes import CFUNCTYPE, POINTER, Structure, c_int, c_ubyte, c_uint, c_ulong, c_void_p

from foveate.errors import Unavailable

HEVC = 8
CHROMA_420 = 1
DEDICATED_ENGINES = 4
END_OF_PICTURE = 8
SUCCESS = 2


class VideoFormat(Structure):  # CUVIDEOFORMAT
    _fields_ = (
        ("codec", c_int), ("frame_rate", c_uint * 2), ("progressive", c_ubyte),
        ("extra_bits", c_ubyte * 2), ("min_surfaces", c_ubyte), ("size", c_uint * 2),
        ("shown", c_int * 4), ("chroma", c_int), ("bitrate", c_uint), ("aspect", c_int * 2),
        ("video_format", c_ubyte, 3), ("full_range", c_ubyte, 1), ("primaries", c_ubyte),
        ("transfer", c_ubyte), ("matrix", c_ubyte),
    )  # fmt: skip


class Frame(Structure):  # the start of CUVIDPICPARAMS
    _fields_ = (
        ("macroblocks", c_int * 2), ("surface", c_int), ("fields", c_int * 3), ("bytes", c_uint),
        ("data", c_void_p), ("slices", c_uint), ("slice_offsets", c_void_p),
        ("is_reference", c_int), ("is_intra", c_int),
    )  # fmt: skip


OnFormat = CFUNCTYPE(c_int, c_void_p, POINTER(VideoFormat))
OnFrame = CFUNCTYPE(c_int, c_void_p, POINTER(Frame))


class ParserOptions(Structure):  # CUVIDPARSERPARAMS
    _fields_ = (
        ("codec", c_int), ("surfaces", c_uint), ("clock_rate", c_uint), ("error_threshold", c_uint),
        ("unused", c_uint * 6), ("user_data", c_void_p), ("on_format", OnFormat),
        ("on_frame", OnFrame), ("reserved", c_void_p * 9),
    )  # fmt: skip


class Packet(Structure):  # CUVIDSOURCEDATAPACKET
    _fields_ = (("flags", c_ulong), ("bytes", c_ulong), ("data", c_void_p), ("time", c_ulong))


class DecoderOptions(Structure):  # CUVIDDECODECREATEINFO
    _fields_ = (
        ("size", c_ulong * 2), ("surfaces", c_ulong), ("codec", c_int), ("chroma", c_int),
        ("flags", c_ulong), ("extra_bits", c_ulong), ("intra_only", c_ulong),
        ("max_size", c_ulong * 2), ("unused", c_ulong * 3), ("output_size", c_ulong * 2),
        ("output_surfaces", c_ulong), ("lock", c_void_p), ("reserved", c_ulong * 6),
    )  # fmt: skip


class MapOptions(Structure):  # CUVIDPROCPARAMS
    _fields_ = (
        ("progressive", c_int), ("unused", c_uint * 13), ("stream", c_void_p),
        ("reserved", c_uint * 50),
    )  # fmt: skip


class DecodeStatus(Structure):  # CUVIDGETDECODESTATUS
    _fields_ = (("status", c_int), ("reserved", c_uint * 47))


class NvdecError(Unavailable):
    pass


def _check(result: int, function: object, _: object) -> int:
    if result:
        raise NvdecError(f"NVDEC's {getattr(function, '__name__', '')} gave CUDA error {result}")
    return result


_SIGNATURES = {
    "cuvidCreateVideoParser": [POINTER(c_void_p), POINTER(ParserOptions)],
    "cuvidDestroyVideoParser": [c_void_p],
    "cuvidCreateDecoder": [POINTER(c_void_p), POINTER(DecoderOptions)],
    "cuvidDestroyDecoder": [c_void_p],
    "cuvidParseVideoData": [c_void_p, POINTER(Packet)],
    "cuvidDecodePicture": [c_void_p, POINTER(Frame)],
    "cuvidMapVideoFrame64": [
        c_void_p, c_int, POINTER(c_void_p), POINTER(c_uint), POINTER(MapOptions)
    ],
    "cuvidGetDecodeStatus": [c_void_p, c_int, POINTER(DecodeStatus)],
    "cuvidUnmapVideoFrame64": [c_void_p, c_void_p],
}  # fmt: skip


@functools.cache
def library() -> ctypes.CDLL:
    """Each function raises `NvdecError` if it fails."""
    try:
        nvcuvid = ctypes.CDLL("libnvcuvid.so.1")
    except OSError:
        raise NvdecError(
            "The driver's libnvcuvid.so.1 is missing. In a container, add `video` to "
            "NVIDIA_DRIVER_CAPABILITIES."
        ) from None
    for name, arguments in _SIGNATURES.items():
        function = getattr(nvcuvid, name)
        function.argtypes, function.errcheck = arguments, _check
    return nvcuvid
