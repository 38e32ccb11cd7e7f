"""Limits how many of a stream's pictures are in flight."""

import asyncio
import time
from collections import deque

_MOST = 512
_SECONDS = 0.1


class Window:
    """Lets in `size` pictures. One that `grows` lets in what a tenth of a second has answered.

    Answers come in order, so a quick service needs a wide window to work on behind a slow picture.
    The same width would only fill a slow service's queue, and keep its other clients waiting.
    """

    def __init__(self, size: int, grows: bool) -> None:
        self._size, self._in_flight = size, 0
        self._answered_at: deque[float] = deque(maxlen=_MOST if grows else 0)
        self._freed = asyncio.Event()

    async def enter(self, pictures: int) -> None:
        while self._in_flight + pictures > max(self._size, len(self._answered_at)):
            self._freed.clear()
            await self._freed.wait()
        self._in_flight += pictures

    def leave(self) -> None:
        self._in_flight -= 1
        self._answered_at.append(now := time.monotonic())
        while self._answered_at and self._answered_at[0] < now - _SECONDS:
            self._answered_at.popleft()
        self._freed.set()
