"""CPU decoding in a front end: off the event loop, and within a budget of pixels."""

import asyncio
import fcntl
import math
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial
from pathlib import Path

from foveate.decoders.base import Claim, claim_pixels
from foveate.images import limits
from foveate.images.decode import Decoded, decode, decode_regions, read_size
from foveate.images.geometry import Box, Size
from foveate.images.records import MAX_PIXELS
from foveate.images.upload import Upload
from foveate.settings import Settings
from foveate.system.cores import cpu_quota
from foveate.system.heap import Trimmer

# With this many, a few slow pictures leave a thread for the quick ones.
_MIN_THREADS = 4
_HEAVY_PIXELS = 2_000_000
_NICENESS = 10
_TURN_SECONDS = 2  # a huge picture's boxes are cut for this long, and then others get a turn


class FrontEndDecoder:
    """Light, heavy and huge pictures queue apart, so that none waits behind a slower kind."""

    def __init__(self, settings: Settings, huge_lock: Path) -> None:
        threads = max(_MIN_THREADS, math.ceil(cpu_quota() / (settings.workers or 1)))
        self._light, self._heavy = _pool(threads), _pool(threads)
        self._huge = _pool(1)
        self._huge_turn = asyncio.Lock()
        self._huge_lock = huge_lock
        self._free_pixels = settings.share(settings.decode_megapixels * 10**6)
        self._huge_pixels = min(MAX_PIXELS, self._free_pixels)
        self._freed = asyncio.Event()
        self._trimmer = Trimmer()
        self._max_megapixels = settings.max_megapixels

    async def size_of(self, upload: Upload, format: str) -> Size:
        """Reads the size for the budgets, neither upright nor cropped, and checks the limit."""
        data = await upload.joined()
        size = upload.stated_size(format) or await asyncio.to_thread(read_size, data, format)
        self.check_size(size)
        return size

    def check_size(self, size: Size) -> None:
        limits.check_megapixels(size, self._max_megapixels)

    @asynccontextmanager
    async def decoded(
        self, data: bytes, format: str, pixels: int, bits: int | None = None
    ) -> AsyncIterator[tuple[Decoded, float]]:
        """Gives the picture and the seconds that it took. Its pixels count until the block ends."""
        run = asyncio.get_running_loop().run_in_executor
        work = partial(decode, data, format, bits)
        if pixels > self._huge_pixels:
            async with self._huge_turn:
                yield await run(self._huge, self._decode_alone, work)
            return
        while pixels > self._free_pixels:
            self._freed.clear()
            await self._freed.wait()
        self._free_pixels -= pixels
        try:
            pool = self._heavy if pixels > _HEAVY_PIXELS else self._light
            yield await run(pool, _timed, work)
        finally:
            self._free_pixels += pixels
            self._freed.set()
            self._trimmer.trim_soon()

    async def regions(
        self, data: bytes, format: str, boxes: Sequence[Box], bits: int | None = None
    ) -> AsyncGenerator[tuple[Claim, float], None]:
        """Cuts each box from a huge picture before it is shrunk. Close it, to end the turn.

        Many boxes take several turns, and the picture is decoded anew in each.
        """
        run = asyncio.get_running_loop().run_in_executor
        while boxes:
            regions = self._cut_alone(decode_regions(data, format, boxes, bits))
            async with self._huge_turn:
                try:
                    ends = math.inf
                    while boxes and time.monotonic() < ends:
                        region, seconds = await run(self._huge, next, regions)
                        boxes, ends = boxes[1:], min(ends, time.monotonic() + _TURN_SECONDS)
                        yield claim_pixels(region), seconds
                finally:
                    self._huge.submit(regions.close)  # on its thread, after any step that runs

    def _decode_alone(self, work: Callable[[], Decoded]) -> tuple[Decoded, float]:
        with self._alone():
            return _timed(work)

    def _cut_alone(
        self, regions: Generator[Decoded, None, None]
    ) -> Generator[tuple[Decoded, float], None, None]:
        with self._alone(), closing(regions):
            while True:
                yield _timed(regions.__next__)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """One huge picture can take gigabytes, so the whole service holds one at a time."""
        with self._huge_lock.open("a") as lock:
            # The next in line holds byte 0, so whoever has just had a turn can't take another.
            fcntl.lockf(lock, fcntl.LOCK_EX, 1, 0)
            fcntl.lockf(lock, fcntl.LOCK_EX, 1, 1)
            fcntl.lockf(lock, fcntl.LOCK_UN, 1, 0)
            yield


def _pool(threads: int) -> ThreadPoolExecutor:
    """A decode costs twenty JPEGs' worth of a core, so it yields the core to them."""
    return ThreadPoolExecutor(threads, initializer=os.nice, initargs=(_NICENESS,))


def _timed(work: Callable[[], Decoded]) -> tuple[Decoded, float]:
    start = time.monotonic()
    return work(), time.monotonic() - start
