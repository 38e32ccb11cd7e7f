"""Reads the files of a stream's pictures, off the event loop."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from foveate.client.backlog import Taken
from foveate.images.sources import Held, Loaded, load

_SLOW_FILE_SECONDS = 0.001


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
