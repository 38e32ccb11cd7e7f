"""Decides how the loop waits between its steps."""

import os
import select
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from foveate.backends.base import Work

_POLL_SECONDS = 0.0003


class Sleeper:
    """Work on another thread wakes the loop when it ends. A GPU can't, so it is polled.

    Around a quick lone job the loop does not sleep at all, because a core that has slept wakes
    late and with cold caches.
    """

    def __init__(self, spin_seconds: float, max_seconds: float) -> None:
        self._spin_seconds, self._max_seconds = spin_seconds, max_seconds
        self._spin_until = 0.0
        self._jobs = 0
        self._has_work = False
        self._alarm = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        weakref.finalize(self, os.close, self._alarm).atexit = False

    def note_arrivals(self, jobs: int) -> None:
        if jobs:
            self._jobs += jobs
            self._spin_until = time.monotonic() + self._spin_seconds if self._jobs == 1 else 0

    def note_finished(self, jobs: int) -> None:
        """A lone client that has had a quick answer will send its next request at once."""
        self._jobs -= jobs
        if jobs and (now := time.monotonic()) < self._spin_until:
            self._spin_until = now + self._spin_seconds

    def stay_awake(self) -> None:
        """Makes the next `sleep` return at once."""
        self._has_work = True

    def watch(self, work: Work[Any]) -> None:
        if isinstance(work, Future):
            work.add_done_callback(lambda _: self.wake())

    def wake(self) -> None:
        os.eventfd_write(self._alarm, 1)

    def sleep(self, in_flight: Sequence[Work[Any]], fd: int | None) -> None:
        if self._has_work:
            self._has_work = False
            return
        on_threads = sum(isinstance(work, Future) for work in in_flight)
        if not on_threads and time.monotonic() < self._spin_until:
            os.sched_yield()  # or a thread that wakes on this core would wait out the spin
            return
        if len(in_flight) > on_threads:
            time.sleep(_POLL_SECONDS)  # jobs that arrive meanwhile gather
            return
        poller = select.poll()
        for each in (self._alarm, fd):
            if each is not None:
                poller.register(each, select.POLLIN)
        if self._alarm in dict(poller.poll(1000 * self._max_seconds)):
            os.eventfd_read(self._alarm)
