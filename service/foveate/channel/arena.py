"""A front end's shared memory."""

import asyncio
import mmap
import os
from collections.abc import Sequence
from contextlib import suppress

from foveate.system.allocator import Allocator

WARM_BYTES = 32 * 2**20
"""The pages of this many bytes at an arena's start stay, so a worker may pin them."""
_COPY_STEP_BYTES = 8 * 2**20  # a longer copy into fresh pages would hold up the event loop


class Arena:
    """Holds the jobs' pictures in a memfd, since Docker gives /dev/shm only 64 MB."""

    def __init__(self, size: int) -> None:
        self.fd = os.memfd_create("foveate-arena")
        os.ftruncate(self.fd, size)
        self._memory = mmap.mmap(self.fd, size)
        self._allocator = Allocator(size)
        self._freed = asyncio.Event()
        self._in_use = 0
        self._high_water = 0

    async def put(self, parts: Sequence[bytes | memoryview]) -> tuple[int, int]:
        """Copies the parts into one range, and gives its offset and its size."""
        start = at = await self._reserve(size := sum(map(len, parts)))
        try:
            for part in parts:
                for done in range(0, len(part), _COPY_STEP_BYTES):
                    if done:
                        await asyncio.sleep(0)
                    step = memoryview(part)[done : done + _COPY_STEP_BYTES]
                    self._memory[at : at + len(step)] = step
                    at += len(step)
        except asyncio.CancelledError:
            self.release(start)
            raise
        return start, size

    async def _reserve(self, size: int) -> int:
        """A large request that must wait holds up no small one."""
        while (offset := self._allocator.allocate(size)) is None:
            self._freed.clear()
            await self._freed.wait()
        self._in_use += 1
        self._high_water = max(self._high_water, offset + size)
        return offset

    def release(self, offset: int) -> None:
        self._allocator.free(offset)
        self._freed.set()
        self._in_use -= 1
        if not self._in_use and self._high_water > WARM_BYTES:
            # A burst is over: give its pages back, where the kernel can. gVisor can't.
            with suppress(OSError):
                self._memory.madvise(mmap.MADV_REMOVE, WARM_BYTES)
            self._high_water = 0
