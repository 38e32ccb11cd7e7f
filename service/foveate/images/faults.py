"""Tells whose fault it is when a picture can't be decoded: the file's or the server's."""

import mmap
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import UnidentifiedImageError
from PIL.Image import DecompressionBombError

from foveate.errors import (
    CorruptImage,
    ImageTooLarge,
    OutOfMemory,
    RequestError,
    TruncatedImage,
    UnsupportedMedia,
    one_line,
)

_CUT_OFF = re.compile("truncated|end of file|not enough data|premature end", re.IGNORECASE)
_SHORTAGE = re.compile(
    "out of memory|insufficient memory|(cannot|to) allocate|bad_alloc"
    "|memory allocation(?! error: invalid)"  # libheif says that of a picture with no width
    "|decoder error -9|start new thread|resource temporarily unavailable"
    "|too many open files",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(
    "unsupported(?! operand)|not supported(?! between)|no decoding plugin", re.IGNORECASE
)
_MAX_QUOTED = 200
# About the most that a decoder asks for: this much for each pixel, and stacks for its threads.
_BYTES_PER_PIXEL = 12
_SPARE_BYTES = 64 << 20


@contextmanager
def explained(format: str, pixels: int = 0) -> Iterator[None]:
    """Turns whatever a library raises into a `RequestError` that names the cause.

    `pixels` is the picture's size, by which a lack of memory is told from damage.
    """
    try:
        yield
    except RequestError:
        raise
    except Exception as error:  # Pillow's plugins raise nearly every built-in type
        words = one_line(error)[:_MAX_QUOTED]
        if is_past_a_limit(error):
            raise ImageTooLarge(f"The {format} file is past a limit: {words}") from None
        if is_shortage(error):
            raise _out_of_memory(format, words) from error
        if _CUT_OFF.search(words):
            raise TruncatedImage(f"The {format} file is cut off.") from None
        # libjpeg, libwebp and libavif report a failed allocation just as they report damage.
        if not _has_room_for(pixels):
            raise _out_of_memory(format, words) from error
        if isinstance(error, ImportError):
            raise
        if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(words):
            raise UnsupportedMedia(f"This kind of {format} is not supported: {words}") from None
        if isinstance(error, UnidentifiedImageError):
            raise CorruptImage(f"The {format} file's header is damaged or cut off.") from None
        raise CorruptImage(f"The {format} file is damaged: {words}") from None


def is_shortage(error: Exception) -> bool:
    """Whether the error says that the server lacks memory, threads or file descriptors."""
    return isinstance(error, MemoryError) or _SHORTAGE.search(str(error)) is not None


def is_past_a_limit(error: Exception) -> bool:
    """Whether a library's own limit was passed. libheif reports that as a memory error."""
    return isinstance(error, DecompressionBombError) or "security limit" in str(error).lower()


def _out_of_memory(format: str, words: str) -> OutOfMemory:
    return OutOfMemory(
        f"The server lacks the memory, threads or file descriptors to decode this {format} file "
        f"({words}). Keep the file and try again."
    )


def _has_room_for(pixels: int) -> bool:
    try:
        # Never touched, so it costs nothing.
        with mmap.mmap(-1, _BYTES_PER_PIXEL * pixels + _SPARE_BYTES, mmap.MAP_PRIVATE):
            threading.Thread().start()
        os.close(os.open(os.devnull, os.O_RDONLY))
    except (OSError, MemoryError, RuntimeError):
        return False
    return True
