"""A front end's shared memory."""

import asyncio
import mmap
import os

from foveate.channel.allocator import Allocator

_WARM_BYTES = 32 * 2**20


class Arena:
    """A memfd, not /dev/shm: Docker gives that 64 MB, and a memfd goes with its last user."""

    def __init__(self, size: int) -> None:
        self.fd = os.memfd_create("foveate-arena")
        os.ftruncate(self.fd, size)
        self.memory = mmap.mmap(self.fd, size)
        self._allocator = Allocator(size)
        self._freed = asyncio.Event()
        self._in_use = 0
        self._high_water = 0

    async def reserve(self, size: int) -> int:
        """The offset of `size` bytes. A large request that must wait holds up no small one."""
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
        if not self._in_use and self._high_water > _WARM_BYTES:
            # A burst is over: give its pages back.
            self.memory.madvise(mmap.MADV_REMOVE, _WARM_BYTES)
            self._high_water = 0
