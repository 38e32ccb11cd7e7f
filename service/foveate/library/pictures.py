"""Takes what a caller calls a picture, and comes to a file's bytes or to pixels."""

import ctypes
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import repeat, starmap, zip_longest
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from PIL import Image, ImageOps

from foveate.decoders.base import Claim
from foveate.errors import BadParameter, BodyTooLarge, CorruptImage, EmptyBody, RequestError
from foveate.images import limits, sources
from foveate.images.geometry import Box
from foveate.images.records import MAX_PIXELS
from foveate.settings import MIB


class Span(NamedTuple):
    """A picture that lies within a larger file, such as a tar."""

    path: str
    offset: int
    size: int


Picture: TypeAlias = sources.Picture | Span | None
Edges: TypeAlias = Iterable[float] | None
Fault: TypeAlias = RequestError | OSError
Loaded: TypeAlias = bytes | Claim | Fault
"""It is a file, pixels that need no decoder, or the reason that there is neither."""
Source: TypeAlias = sources.Held | Span | Claim | Fault
Item: TypeAlias = tuple[Source, Box | None, int]
"""It has a picture as it was when the caller gave it, its box, and its size or a guess."""

_PATHS_PER_GUESS = 16
_libc = ctypes.PyDLL(None)  # its calls keep Python's lock
_libc.lseek.argtypes = [ctypes.c_int, ctypes.c_int64, ctypes.c_int]
_libc.lseek.restype = ctypes.c_int64


def size_of(source: Source) -> int:
    if isinstance(source, bytes):
        return len(source)
    if isinstance(source, Span):
        return source.size
    if isinstance(source, sources.Bitmap):
        return len(source.uncompressed)
    return len(source.payload[0]) if isinstance(source, Claim) else 0


def taken(pictures: Iterable[Picture], boxes: Iterable[Edges] | None) -> Iterator[Item]:
    """Gives an item for each picture. Its size lets large files be spread over batches.

    Asking for every file's size would be slow, so most paths get that of a recent one.
    """
    pairs = zip(pictures, repeat(None)) if boxes is None else _paired(pictures, boxes)
    paths = guess = 0
    for source, box in starmap(_take, pairs):
        if isinstance(source, (str, os.PathLike)):
            if not paths % _PATHS_PER_GUESS:
                with suppress(OSError, ValueError):  # reading it will tell
                    guess = os.stat(source).st_size  # noqa: PTH116
            paths += 1
            yield source, box, guess
        else:
            yield source, box, size_of(source)


def _paired(pictures: Iterable[Picture], boxes: Iterable[Edges]) -> Iterator[tuple[Picture, Edges]]:
    for picture, edges in zip_longest(pictures, boxes, fillvalue=...):
        if picture is ... or edges is ...:
            raise BadParameter("boxes: give one for each picture, or None for a whole picture.")
        yield picture, edges


def _take(picture: Picture, edges: Edges) -> tuple[Source, Box | None]:
    """Its owner may then close the picture, or draw the next frame. Only a TypeError is raised."""
    try:
        if picture is None:
            raise EmptyBody("There is no picture: its value is None.")
        box = None if edges is None else sources.box_of(edges)
        return picture if isinstance(picture, (bytes, str, Span)) else _held(picture), box
    except (RequestError, OSError) as error:
        return error.with_traceback(None), None
    except (ValueError, SyntaxError) as error:  # Pillow reads a file late, and has both for damage
        return CorruptImage(str(error)), None


def load(source: Source, max_bytes: int) -> Loaded:
    if isinstance(source, bytes):
        return source if len(source) <= max_bytes else _too_large(max_bytes)
    if isinstance(source, (Claim, RequestError, OSError)):
        return source
    if isinstance(source, sources.Bitmap):
        return source.uncompressed
    try:
        return (
            _read_span(source, max_bytes) if isinstance(source, Span) else _read(source, max_bytes)
        )
    except OSError as error:
        return error.with_traceback(None)
    except ValueError as error:  # no path may hold a zero
        return RequestError(f"This is no path: {error}.")


def _too_large(max_bytes: int) -> BodyTooLarge:
    return BodyTooLarge(f"The file is larger than {max_bytes / MIB:g} MiB (max_body_mib).")


def _held(picture: sources.Picture) -> sources.Held | Claim:
    """Plain RGB goes to the device as it is. Other pixels need a decoder's rules, as for alpha."""
    if isinstance(picture, Image.Image) and picture.mode == "RGB":
        picture = ImageOps.exif_transpose(picture)
        picture = picture if "transparency" in picture.info else np.asarray(picture)
    if (
        isinstance(picture, np.ndarray)
        and picture.dtype == np.uint8
        and picture.shape[2:] == (3,)
        and 0 < picture.size <= 3 * MAX_PIXELS
    ):
        return _pixels(picture)
    return sources.hold(picture)


def _pixels(rgb: np.ndarray) -> Claim:
    height, width, _ = rgb.shape
    limits.check_sides((width, height))
    is_reversed_bgr = rgb.strides[2] < 0  # as OpenCV's frame[..., ::-1] is
    bgr = rgb[..., ::-1].copy() if is_reversed_bgr else cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return Claim(width, height, 1, [bgr.ravel().data])


def _read_span(span: Span, max_bytes: int) -> bytes | BodyTooLarge:
    if span.size > max_bytes:
        return _too_large(max_bytes)
    descriptor = os.open(span.path, os.O_RDONLY)
    try:
        return os.pread(descriptor, span.size, span.offset)
    finally:
        _libc.close(descriptor)


def _read(path: str | os.PathLike[str], max_bytes: int) -> bytes | BodyTooLarge:
    """Gives up Python's lock only to open and to read, since handing it over takes long.

    A FIFO with no writer is empty, where a plain `open` would wait for ever.
    """
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        size = _libc.lseek(descriptor, 0, os.SEEK_END)
        if 0 < size <= max_bytes and len(data := os.pread(descriptor, size, 0)) == size:
            return data
        # What is left is an empty or overlong file, a folder, a pipe or a device.
        if os.fstat(descriptor).st_size > max_bytes:
            return _too_large(max_bytes)
        _libc.lseek(descriptor, 0, os.SEEK_SET)
        os.set_blocking(descriptor, True)
        data = os.read(descriptor, 1)  # a folder fails here
        with open(descriptor, "rb", closefd=False) as rest:
            data += rest.read(max_bytes)
        return data if len(data) <= max_bytes else _too_large(max_bytes)
    finally:
        _libc.close(descriptor)
