"""Calls the copy of libjxl that imagecodecs brings. The names are those of libjxl's decode.h.

imagecodecs' own function can't read a header alone, which the limits need. It also gives linear
light, and so a dark picture, for a lossy file with a colour profile.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_byte, c_double, c_int, c_size_t, c_uint32, c_void_p
from enum import IntEnum
from typing import Any

import numpy as np
from imagecodecs import _jpegxl

from foveate.errors import TruncatedImage

_LIBRARY = ctypes.CDLL(_jpegxl.__file__)  # a module's handle also finds what it was linked with
_LIBRARY.JxlDecoderCreate.restype = c_void_p
_SUCCESS, _ERROR, _NEED_MORE_INPUT = 0, 1, 2
_DATA_TYPES = {"float32": 0, "uint8": 2, "uint16": 3}
_OF_INPUT, _OF_OUTPUT = 0, 1  # the colours that the encoder was given, and those that we get
_CUSTOM_DEPTH = 2
BLACK_CHANNEL = 4


class Event(IntEnum):
    NEED_IMAGE_OUT_BUFFER = 5
    COLOR_ENCODING = 0x100
    FRAME = 0x400
    FULL_IMAGE = 0x1000


def _words(names: str) -> list[tuple[str, Any]]:
    return [(name, c_uint32) for name in names.split()]


# Each structure names only the fields that we read.
class BasicInfo(ctypes.Structure):
    _fields_ = (
        *_words("_ xsize ysize bits_per_sample exponent_bits_per_sample"),
        ("_brightness", c_uint32 * 4),
        *_words("uses_original_profile _have_preview _have_animation"),
        *_words("orientation num_color_channels num_extra_channels alpha_bits"),
        ("_rest", c_byte * 256),
    )


class FrameHeader(ctypes.Structure):
    _fields_ = (
        *_words("duration _timecode _name_length is_last _have_crop _x _y xsize ysize"),
        ("_rest", c_byte * 64),
    )


class ColorEncoding(ctypes.Structure):
    _fields_ = (
        *_words("_color_space _white_point"),
        ("_white_point_xy", c_double * 2),
        ("primaries", c_int),
        ("_primaries_xy", c_double * 6),
        ("transfer_function", c_int),
        ("_rest", c_byte * 64),
    )


class _PixelFormat(ctypes.Structure):
    _fields_ = (*_words("num_channels data_type endianness"), ("align", c_size_t))


class Decoder:
    """Makes one pass over a file, and stops at each event. Python's lock is free meanwhile."""

    def __init__(self, handle: c_void_p) -> None:
        self._handle = handle

    def call(self, name: str, *arguments: object) -> int:
        status: int = getattr(_LIBRARY, f"JxlDecoder{name}")(self._handle, *arguments)
        if status == _NEED_MORE_INPUT:
            raise TruncatedImage("The JPEG XL file is cut off.")
        if status == _ERROR:
            raise ValueError("some of its data is invalid")
        return status

    def run_to(self, event: Event) -> None:
        while (status := self.call("ProcessInput")) != event:
            if status == _SUCCESS:
                raise ValueError("it has no frame")

    def basic_info(self) -> BasicInfo:
        self.call("GetBasicInfo", byref(info := BasicInfo()))
        return info

    def frame_header(self) -> FrameHeader:
        self.call("GetFrameHeader", byref(header := FrameHeader()))
        return header

    def extra_channel_type(self, index: int) -> int:
        self.call("GetExtraChannelInfo", c_size_t(index), info := (c_uint32 * 32)())
        return int(info[0])

    def has_named_colours(self) -> bool:
        """Whether the file names its colour space, as opposed to holding an ICC profile."""
        status: int = _LIBRARY.JxlDecoderGetColorAsEncodedProfile(self._handle, _OF_INPUT, None)
        return status == _SUCCESS

    def color_encoding(self) -> ColorEncoding | None:
        """Returns None if only an ICC profile describes the pixels."""
        encoding = ColorEncoding()
        get = _LIBRARY.JxlDecoderGetColorAsEncodedProfile
        return encoding if get(self._handle, _OF_OUTPUT, byref(encoding)) == _SUCCESS else None

    def icc_profile(self) -> bytes:
        self.call("GetICCProfileSize", _OF_OUTPUT, byref(size := c_size_t()))
        profile = ctypes.create_string_buffer(size.value)
        self.call("GetColorAsICCProfile", _OF_OUTPUT, profile, size)
        return profile.raw

    def prefer_srgb(self, grey: bool) -> None:
        _LIBRARY.JxlColorEncodingSetToSRGB(byref(encoding := ColorEncoding()), grey)
        self.call("SetPreferredColorProfile", byref(encoding))

    def read_frame(self, samples: np.ndarray, bits: int) -> None:
        """Fills `samples` with the next frame. Integers are scaled to use `bits` of their bits."""
        self.run_to(Event.NEED_IMAGE_OUT_BUFFER)
        layout = _PixelFormat(samples.shape[2], _DATA_TYPES[samples.dtype.name])
        address, size = c_void_p(samples.ctypes.data), c_size_t(samples.nbytes)
        self.call("SetImageOutBuffer", byref(layout), address, size)
        if samples.dtype.kind == "u":
            self.call("SetImageOutBitDepth", (c_uint32 * 3)(_CUSTOM_DEPTH, bits, 0))
        self.run_to(Event.FULL_IMAGE)


@contextmanager
def decoder(data: bytes, until: Event, coalescing: bool = True) -> Iterator[Decoder]:
    """Gives a decoder that has read the header. With `coalescing` it merges a frame's layers."""
    handle = c_void_p(_LIBRARY.JxlDecoderCreate(None))
    if not handle:
        raise MemoryError
    try:
        opened = Decoder(handle)
        opened.call("SetKeepOrientation", True)
        opened.call("SetUnpremultiplyAlpha", True)
        opened.call("SetCoalescing", coalescing)
        opened.call("SubscribeEvents", Event.COLOR_ENCODING | until)
        opened.call("SetInput", data, c_size_t(len(data)))
        opened.run_to(Event.COLOR_ENCODING)
        yield opened
    finally:
        _LIBRARY.JxlDecoderDestroy(handle)
