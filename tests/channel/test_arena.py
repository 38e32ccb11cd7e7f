import asyncio
import errno
import mmap

from foveate.channel.arena import WARM_BYTES, Arena


def test_a_kernel_that_cannot_take_pages_back_fails_no_request(monkeypatch):
    class Sandboxed(mmap.mmap):
        def madvise(self, *_):
            raise OSError(errno.ENOSYS, "Function not implemented")

    async def two_bursts():
        arena = Arena(2 * WARM_BYTES)
        arena.release((await arena.put([bytes(2 * WARM_BYTES)]))[0])
        return await arena.put([b"a", b"bc"])

    monkeypatch.setattr(mmap, "mmap", Sandboxed)
    assert asyncio.run(two_bursts()) == (0, 3)
