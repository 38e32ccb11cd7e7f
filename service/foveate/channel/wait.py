"""How long a new view would wait for one model on one worker."""

import mmap
import os
from collections import deque
from pathlib import Path
from typing import NamedTuple

_INTERVAL_SAMPLES = 5


class Arrival(NamedTuple):
    time: float
    head_start: float
    """The picture at the head of the queue had run this long by then."""
    answered_before: int
    views: int


class WaitEstimator:
    """A picture also waits behind other front ends' pictures, so they all count in one file.

    Each writes only its own three numbers, and so needs no lock.
    """

    def __init__(self, path: Path, queue: int, front_end: int, front_ends: int) -> None:
        size = 3 * 8 * front_ends
        offset = queue * (size + -size % mmap.PAGESIZE)
        with path.open("a+b") as file:
            os.posix_fallocate(file.fileno(), offset, size)
            numbers = memoryview(mmap.mmap(file.fileno(), size, offset=offset)).cast("q")
        self._in_flight, self._answered = numbers[:front_ends], numbers[front_ends : 2 * front_ends]
        self._head_started = numbers[2 * front_ends :].cast("B").cast("d")
        self._own = front_end
        self._in_flight[front_end] = 0  # a killed front end leaves its count behind
        self._intervals = deque([0.0] * _INTERVAL_SAMPLES, _INTERVAL_SAMPLES)
        self.interval = 0.0
        """It is the least recent time between answers, since a burst's first waits for decodes."""

    @property
    def own(self) -> int:
        """Counts the views that this front end has in flight."""
        return self._in_flight[self._own]

    def expected_wait(self, now: float) -> float:
        return max(0, sum(self._in_flight) * self.interval - self._head_start(now))

    def enter(self, now: float, views: int = 1) -> Arrival:
        if not any(self._in_flight):
            self._head_started[self._own] = now
        self._in_flight[self._own] += views
        return Arrival(now, self._head_start(now), sum(self._answered), views)

    def leave(self, arrival: Arrival, now: float, answered: bool) -> None:
        answers = arrival.views + sum(self._answered) - arrival.answered_before
        # The head's time counts only if its answer does: a slow decode can be overtaken.
        head_start = arrival.head_start if answers > arrival.views else 0
        interval = (now - arrival.time + head_start) / answers
        # With no answer, the true interval is longer still. Where all miss their deadline,
        # there is nothing else to learn from.
        if answered or interval > self.interval:
            self._intervals.append(interval)
            self.interval = min(self._intervals)
        self._in_flight[self._own] -= arrival.views
        if answered:
            self._answered[self._own] += arrival.views
            self._head_started[self._own] = now

    def _head_start(self, now: float) -> float:
        return min(max(0, now - max(self._head_started)), self.interval)
