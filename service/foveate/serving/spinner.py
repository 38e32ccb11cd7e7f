"""Keeps the event loop awake while a quick answer is due."""

import asyncio
import os
import time


class Spinner:
    """A core that has slept wakes late and with cold caches, which a lone request would feel."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until = 0.0
        self._spinning = False

    def expect(self, seconds: float) -> None:
        """Spins only if an answer in that many seconds would find the loop still awake."""
        if seconds < self._seconds:
            self._until = time.monotonic() + self._seconds
            if not self._spinning:
                self._spin()

    def _spin(self) -> None:
        self._spinning = time.monotonic() < self._until
        if self._spinning:
            os.sched_yield()  # or a thread that wakes on this core would wait out the spin
            asyncio.get_running_loop().call_soon(self._spin)
