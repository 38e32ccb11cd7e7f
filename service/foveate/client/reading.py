"""Reads pictures' files, off the event loop."""

import asyncio
import io
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

from foveate.client.backlog import Taken
from foveate.images.sources import Bitmap, Held

_LARGE_FILE_BYTES = 1 << 20  # a smaller file is quicker to read than to hand to a thread
_SLOW_FILE_SECONDS = 0.001


class LargeFile(NamedTuple):
    """A file that stays on its disk until it is sent."""

    path: str | os.PathLike[str]
    size: int


Loaded: TypeAlias = bytes | Bitmap | LargeFile


def load(held: Held) -> Loaded:
    """Reads a path, unless its file is large.

    A FIFO with no writer is empty, where a plain `open` would wait for ever.
    """
    if isinstance(held, bytes | Bitmap):
        return held
    descriptor = os.open(held, os.O_RDONLY | os.O_NONBLOCK)
    try:
        if (size := os.fstat(descriptor).st_size) > _LARGE_FILE_BYTES:
            return LargeFile(held, size)
        # One read of a known size takes half the system calls that a file object would make.
        data = os.read(descriptor, size + 1) if size else b""
        if data and len(data) == size:
            return data
        os.set_blocking(descriptor, True)
        return data + io.FileIO(descriptor, closefd=False).readall()
    finally:
        os.close(descriptor)


class GroupReader:
    """Reads on one thread while the disk is quick, and on several while it is slow.

    Several threads contend for Python's lock and each fault in memory of its own, which doubles a
    stream's CPU time. But a network disk answers only as fast as it is asked at once.
    """

    def __init__(self) -> None:
        self._own_thread = ThreadPoolExecutor(1, "foveate-files")
        self._is_slow = False

    async def read(self, group: list[Taken]) -> list[Loaded | OSError]:
        executor = None if self._is_slow else self._own_thread
        return await asyncio.get_running_loop().run_in_executor(executor, self._read, group)

    def close(self) -> None:
        self._own_thread.shutdown(wait=False, cancel_futures=True)

    def _read(self, group: list[Taken]) -> list[Loaded | OSError]:
        files, seconds = [], []
        for _, held in group:
            start = time.monotonic()
            files.append(_load(held))
            seconds.append(time.monotonic() - start)
        # The median leaves out a wait for Python's lock.
        self._is_slow = sorted(seconds)[len(seconds) // 2] > _SLOW_FILE_SECONDS
        return files


def _load(held: Held | OSError) -> Loaded | OSError:
    try:
        return held if isinstance(held, OSError) else load(held)
    except OSError as error:
        return error.with_traceback(None)
