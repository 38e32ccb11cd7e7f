"""Keeps a queue's runners from overlapping on small batches.

On a GPU, a batch takes about as much of Python's lock whatever its size, and twice as much when
runners take turns at it from different cores. Many small batches at once are thus slower than a
few larger ones in a row.
"""

import threading
import time

import numpy as np

from foveate.images.records import pixel_counts

# A batch with either is worth a runner of its own.
_FULL_VIEWS, _FULL_PIXELS = 32, 8_000_000


class Pace:
    """After a batch begins there is a gap, in which no other does. It ends with that batch."""

    def __init__(self, max_gap: float) -> None:
        self._max_gap = max_gap
        self._began = self._due = 0.0
        self._runner = 0
        self._sleeper = threading.Lock()  # so that only one runner wakes as gap follows gap

    @property
    def seconds_left(self) -> float:
        return max(0, self._due - time.monotonic())

    def begin(self, views: np.ndarray) -> None:
        """The gap is the time in which a full batch gathers, at the rate that this one did."""
        fill = max(len(views) / _FULL_VIEWS, sum(pixel_counts(views).tolist()) / _FULL_PIXELS)
        now = time.monotonic()
        self._due = now + min(self._max_gap, (now - self._began) / fill)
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
