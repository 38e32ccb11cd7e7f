"""Calls the HEVC decoder that pillow-heif brings. The names are those of libde265's de265.h.

libheif calls it too, but drops its reports, and so gives spoilt pixels for a damaged frame.
"""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes import CFUNCTYPE, POINTER, byref, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

import _pillow_heif
import numpy as np

from foveate.images.geometry import Size
from foveate.images.heif.hevc import needed_units

DAMAGE = "some of its pixels are missing or invalid"

_LIBRARY = ctypes.CDLL(_pillow_heif.__file__)  # a module's handle also finds its libraries
_LIBRARY.de265_new_decoder.restype = _LIBRARY.de265_peek_next_picture.restype = c_void_p
_LIBRARY.de265_get_disabled_security_limits.restype = c_void_p
_NO_LIMITS = c_void_p(_LIBRARY.de265_get_disabled_security_limits())
_OUT_OF_MEMORY, _INCORRECT_ENTRY_POINT_OFFSET = 7, 1003
_SUPPRESS_FAULTY_PICTURES, _DISABLE_SAO = 6, 8
_CHROMA_STEPS = {2: (2, 2), 3: (2, 1)}  # across and down, for the formats 4:2:0 and 4:2:2
_ROW_ALIGNMENT = 64
_UNWRITTEN = np.uint64(0x3DE1_07B4_59F2_1A86)  # any bytes will do that no picture has in a row

_GetBuffer = CFUNCTYPE(c_int, c_void_p, POINTER(c_int), c_void_p, c_void_p)
_ReleaseBuffer = CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)


class _ImageAllocation(ctypes.Structure):
    _fields_ = (("get_buffer", _GetBuffer), ("release_buffer", _ReleaseBuffer))


class Frame(NamedTuple):
    planes: list[np.ndarray]
    """The levels of Y, Cb and Cr, with any padding."""
    colours: tuple[int, int]
    """The matrix and the range that the stream states."""
    has_wrong_offsets: bool
    """A slice's header misstates where its rows begin. That spoils only libheif's pixels."""


def decode(units: Sequence[memoryview], size: Size) -> Frame:
    """Decodes the NAL units of one frame of that size. Raises `ValueError` if they show damage."""
    memory = _FrameMemory()
    allocation = _ImageAllocation(_GetBuffer(memory.lend), _ReleaseBuffer(lambda *_: None))
    with _decoder() as decoder:
        _LIBRARY.de265_set_image_allocation_functions(decoder, byref(allocation), None)
        _run(decoder, needed_units(units, size))
        image = c_void_p(_LIBRARY.de265_peek_next_picture(decoder))
        if not image or memory.has_gap():
            raise ValueError(DAMAGE)
        matrix = _LIBRARY.de265_get_image_matrix_coefficients(image)
        full_range = _LIBRARY.de265_get_image_full_range_flag(image)
        warnings = iter(lambda: _LIBRARY.de265_get_warning(decoder), 0)
        return Frame(memory.planes, (matrix, full_range), _INCORRECT_ENTRY_POINT_OFFSET in warnings)


def can_read(parameter_sets: Sequence[memoryview], size: Size) -> bool:
    with suppress(ValueError), _decoder() as decoder:
        return not _run(decoder, needed_units(parameter_sets, size))
    return False


class _FrameMemory:
    """libde265 says nothing if a frame's data ends early, so we mark its memory beforehand."""

    planes: list[np.ndarray]

    def lend(self, _decoder: int, spec: Any, image: int, _user_data: None) -> bool:
        """libde265 calls this as it begins a frame. No exception can pass through it."""
        format, width, height = spec[:3]
        across, down = _CHROMA_STEPS.get(format, (1, 1))
        sizes = [(width, height)] + 2 * [(width // across, height // down)]
        try:
            self.planes = [_new_plane(image, channel, *size) for channel, size in enumerate(sizes)]
        except MemoryError:
            return False
        self._marks = self.planes[0].view(np.uint64)
        self._marks.fill(_UNWRITTEN)
        return True

    def has_gap(self) -> bool:
        return _UNWRITTEN in self._marks


def _new_plane(image: int, channel: int, width: int, height: int) -> np.ndarray:
    is_deep = _LIBRARY.de265_get_bits_per_pixel(c_void_p(image), channel) > 8
    shape = height + 1, width + -width % _ROW_ALIGNMENT  # libde265 may read past the last row
    plane = np.zeros(shape, np.uint16 if is_deep else np.uint8)
    address = c_void_p(plane.ctypes.data)
    _LIBRARY.de265_set_image_plane(c_void_p(image), channel, address, plane.strides[0], None)
    return plane[:height, :width]


@contextmanager
def _decoder() -> Iterator[c_void_p]:
    if not (decoder := c_void_p(_LIBRARY.de265_new_decoder())):
        raise MemoryError
    try:
        _LIBRARY.de265_set_parameter_bool(decoder, _SUPPRESS_FAULTY_PICTURES, True)
        _LIBRARY.de265_set_security_limits(decoder, _NO_LIMITS)  # `needed_units` has checked
        yield decoder
    finally:
        _LIBRARY.de265_free_decoder(decoder)


def _run(decoder: c_void_p, units: list[bytes]) -> set[int]:
    """Returns the errors. A unit that fails is passed over, since the frame may not need it."""
    outcomes, more = set(), c_int(True)
    # libde265 takes our memory only while its last filter, SAO, is off. That runs after the flush.
    _LIBRARY.de265_set_parameter_bool(decoder, _DISABLE_SAO, True)
    for unit in units:
        outcomes.add(_LIBRARY.de265_push_NAL(decoder, unit, len(unit), c_int64(), None))
        outcomes.add(_LIBRARY.de265_decode(decoder, None))
        if _OUT_OF_MEMORY in outcomes:
            raise MemoryError
    _LIBRARY.de265_set_parameter_bool(decoder, _DISABLE_SAO, False)
    _LIBRARY.de265_flush_data(decoder)
    while more and not _LIBRARY.de265_peek_next_picture(decoder):
        outcomes.add(_LIBRARY.de265_decode(decoder, byref(more)))
    return outcomes - {0}
