"""How long a new picture would wait for one model on one worker."""

import mmap
import os
from collections import deque
from pathlib import Path
from typing import NamedTuple

_PACE_SAMPLES = 5


class Arrival(NamedTuple):
    time: float
    answered_before: int


class Backlog:
    """A picture also waits behind other front ends' pictures, so they all count in one file.

    Each writes only the two counts at its own seat, and so needs no lock.
    """

    def __init__(self, path: Path, seat: int, seats: int) -> None:
        with path.open("a+b") as file:
            os.posix_fallocate(file.fileno(), 0, 2 * 8 * seats)
            counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self._in_flight, self._answered = counts[:seats], counts[seats:]
        self._seat = seat
        self._in_flight[seat] = 0  # a killed front end leaves its count behind
        self._paces = deque([0.0] * _PACE_SAMPLES, _PACE_SAMPLES)
        self.last_wait = 0.0

    @property
    def own(self) -> int:
        """How many pictures this front end has in flight."""
        return self._in_flight[self._seat]

    @property
    def pace(self) -> float:
        """Seconds for each answer, at the recent best: a burst's first also waited for decodes."""
        return min(self._paces)

    def expected_wait(self) -> float:
        return sum(self._in_flight) * self.pace

    def enter(self, now: float) -> Arrival:
        self._in_flight[self._seat] += 1
        return Arrival(now, sum(self._answered))

    def leave(self, arrival: Arrival, now: float, answered: bool) -> None:
        self.last_wait = now - arrival.time
        pace = self.last_wait / (1 + sum(self._answered) - arrival.answered_before)
        # With no answer, the true pace is slower still. In a queue where all miss their deadline,
        # there is nothing else to learn from.
        if answered or pace > self.pace:
            self._paces.append(pace)
        self._in_flight[self._seat] -= 1
        self._answered[self._seat] += answered
