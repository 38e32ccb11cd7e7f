"""Runs Python's cycle collector by the clock, in a process that holds many requests at once."""

import asyncio
import gc
import time

_PAUSE_SECONDS = 1
_MAX_TIME_SHARE = 0.01
_BACKSTOP_OBJECTS = 200_000


async def collect_now_and_then() -> None:
    """Python would walk the requests in flight again and again, for a tenth of a front end's time.

    Few of their objects are in cycles, and those few now wait about a second.
    """
    gc.freeze()  # what the imports made is never garbage
    gc.set_threshold(_BACKSTOP_OBJECTS)
    while True:
        start = time.thread_time()
        gc.collect()
        await asyncio.sleep(max(_PAUSE_SECONDS, (time.thread_time() - start) / _MAX_TIME_SHARE))
