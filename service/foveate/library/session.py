"""Keeps several batches of one model's pictures in flight, and gives their results in order."""

import os
import threading
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from functools import partial
from queue import SimpleQueue

import numpy as np

from foveate.errors import BadParameter
from foveate.images.sources import is_one_picture
from foveate.library import pictures
from foveate.library.backlog import Listed, Streamed
from foveate.library.pictures import Edges, Picture
from foveate.library.pipeline import Pipeline, Request, Result
from foveate.library.runner import Runner
from foveate.library.stagers import Stagers
from foveate.library.threads import SimpleFuture, SimplePool
from foveate.repository.store import StoredModel
from foveate.settings import Settings
from foveate.system import signals
from foveate.tasks.base import Selection

_BATCHES = 8
_open: set["Session"] = set()


class Session:
    """A model that is loaded in this process. A Predictor and the commands each stand on one."""

    def __init__(self, stored: StoredModel, settings: Settings, stagers: int = 0) -> None:
        """`stagers` is how many child processes help to read files."""
        self.stored, self.settings = stored, settings
        children = Stagers(stagers)  # they start while the model loads
        with signals.restored():
            self._runner = Runner(stored, settings)
        self._pipeline = Pipeline(self._runner, children, settings)
        self._threads = SimplePool(_BATCHES, "foveate-batch")
        self._process = os.getpid()
        self._closing = threading.Lock()
        self.device, self.fallbacks = self._runner.backend.device, self._runner.fallbacks
        self.in_flight = 2 * _BATCHES * self._runner.model.batch_sizes[-1]
        """A call works on at most this many pictures at a time."""
        _open.add(self)

    def results(
        self,
        given: Iterable[Picture],
        selections: tuple[Selection, ...],
        boxes: Iterable[Edges] | None = None,
        bits: int | None = None,
        max_side: int | None = None,
        in_flight: int | None = None,
    ) -> Generator[list[Result]]:
        """Gives each batch's results as soon as they are next, even while `given` has no more."""
        self._check_is_open()
        if is_one_picture(given):
            raise TypeError("This takes many pictures, such as a list of paths, and was given one.")
        if max_side and max_side > self.settings.max_side:
            raise BadParameter(f"max_side: the setting allows at most {self.settings.max_side}.")
        items = pictures.taken(given, boxes)
        most = min(in_flight or self.in_flight, self.in_flight)
        alarms: SimpleQueue[None] = SimpleQueue()
        batches, wake, ended = min(_BATCHES, most), partial(alarms.put, None), threading.Event()
        backlog = (
            Listed(items, len(given), most // batches, batches)
            if isinstance(given, Sequence | np.ndarray)
            else Streamed(items, most // batches, wake)
        )
        request = Request(
            self.stored.signature,
            selections,
            bits,
            max_side or self.settings.max_side,
            self.settings.max_megapixels,
            lambda: ended.is_set() or self._closing.locked(),
        )
        flying: deque[SimpleFuture[list[Result]]] = deque()
        try:
            while True:
                self._check_is_open()
                while not alarms.empty():
                    alarms.get()
                while len(flying) < batches and (batch := backlog.next_batch(len(flying))):
                    work = partial(self._pipeline.run, batch, request)
                    flying.append(self._threads.submit(work, wake))
                if not flying and batch is None:
                    return
                is_ready = flying and flying[0].is_done
                self._check_is_open()  # a `close` meanwhile would have cut the batches short
                if is_ready:
                    yield flying.popleft().result()
                else:
                    alarms.get()
        finally:
            ended.set()
            backlog.close()

    def close(self) -> None:
        """Gives up the work in flight, and frees the model. A forked child leaves it alone."""
        if os.getpid() == self._process and self._closing.acquire(blocking=False):
            _open.discard(self)
            self._threads.close()
            self._pipeline.close()
            self._runner.close()
            del self._pipeline, self._runner  # they hold the device's memory

    def _check_is_open(self) -> None:
        if self._closing.locked():
            raise RuntimeError("This Predictor is closed.")
        if os.getpid() != self._process:
            raise RuntimeError("A Predictor does not survive a fork. Make one in each process.")


def _close_all() -> None:
    for session in [*_open]:
        session.close()


# A thread that is in a GPU library at exit can crash Python. `atexit` would be too late, since
# thread pools refuse work from this earlier hook on.
threading._register_atexit(_close_all)  # type: ignore[attr-defined]
