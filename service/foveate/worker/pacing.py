"""Keeps a queue's runners from overlapping on small batches.

On a GPU, a batch takes about as much of Python's lock whatever its size, and twice as much when
runners take turns at it from different cores. Many small batches at once are thus slower than a
few larger ones in a row.
"""

import math
import threading
import time

import numpy as np

from foveate.images.records import pixel_counts

# A batch with either is worth a runner of its own.
_FULL_VIEWS, _FULL_PIXELS = 32, 8_000_000
_MIN_GAP = 0.004  # where full batches gather sooner, they need all the runners
_MEMORY_SECONDS = 0.02  # jobs come in bursts, so one batch says little of their rate


class Pace:
    """After a batch begins there is a gap, in which no other does. It ends with that batch."""

    def __init__(self, max_gap: float) -> None:
        self._max_gap = max_gap
        self._began = self._due = 0.0
        self._rate = 0.0  # in full batches a second
        self._runner = 0
        self._sleeper = threading.Lock()  # so that only one runner wakes as gap follows gap

    @property
    def seconds_left(self) -> float:
        return max(0, self._due - time.monotonic())

    def begin(self, views: np.ndarray) -> None:
        """The gap is the time in which a full batch gathers, at the recent rate."""
        fill = max(len(views) / _FULL_VIEWS, sum(pixel_counts(views).tolist()) / _FULL_PIXELS)
        now = time.monotonic()
        self._rate *= math.exp((self._began - now) / _MEMORY_SECONDS)
        self._rate += fill / _MEMORY_SECONDS
        gap = 1 / self._rate
        self._due = now + min(self._max_gap, gap) if gap > _MIN_GAP else 0
        self._began, self._runner = now, threading.get_ident()

    def end(self) -> None:
        """The calling runner has finished its batch."""
        if self._runner == threading.get_ident():
            self._due = 0

    def wait(self) -> None:
        if self.seconds_left:
            with self._sleeper:
                while seconds := self.seconds_left:
                    time.sleep(seconds)
