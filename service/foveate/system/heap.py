"""Decides which freed memory a process keeps, and which goes back to the kernel."""

import asyncio
import ctypes

from foveate.settings import MIB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_TRIM_SECONDS = 1
_libc = ctypes.CDLL(None)


def keep_freed_memory() -> None:
    """Stops glibc from returning each upload's pages, only to fault them in for the next."""
    _libc.mallopt(_M_MMAP_THRESHOLD, 8 * MIB)
    _libc.mallopt(_M_TRIM_THRESHOLD, 64 * MIB)
    share_between_threads()


def share_between_threads() -> None:
    """Gives all threads one heap, or each would keep freed memory that `trim` can't reach."""
    _libc.mallopt(_M_ARENA_MAX, 1)


def trim() -> None:
    """Returns the pages of the heap's holes to the kernel, which glibc does only when asked.

    It takes a CPU worker from 514 to 282 MiB after it loads ResNet-50, and a front end from 175 to
    53 MiB after a burst of PNGs.
    """
    _libc.malloc_trim(0)


class Trimmer:
    """Calls `trim` at most once a second, to close the holes that decoded pictures leave."""

    def __init__(self) -> None:
        self._due = False

    def trim_soon(self) -> None:
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_later(_TRIM_SECONDS, self._trim)

    def _trim(self) -> None:
        self._due = False
        trim()
