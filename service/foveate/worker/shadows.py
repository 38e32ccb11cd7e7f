"""Runs a shadow version on pictures that have been answered, and compares the best labels."""

import logging
import queue
import random
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from foveate.errors import InternalError
from foveate.images.geometry import Window
from foveate.images.records import Views, box_of
from foveate.lifecycle.loader import Shadow
from foveate.monitoring.metrics import Metrics
from foveate.worker.intake import Intake

_SHARE = 0.05  # of the time, for runs that have answers running beside them
_CREDIT_SECONDS = 0.5

log = logging.getLogger(__name__)


class Sample(NamedTuple):
    shadow: Shadow
    views: Views
    labels: list[str]
    """Those that the views were answered with."""


def draw(shadow: Shadow | None, views: Views, labels: Sequence[str]) -> list[Sample]:
    """The shadow's share of a batch, if it comes to any."""
    if not shadow:
        return []
    rows = [row for row in range(len(labels)) if 100 * random.random() < shadow.percent]
    return [Sample(shadow, views.take(rows), [labels[row] for row in rows])] if rows else []


class Shadows:
    """On a thread of their own, and with no queue: what can't start at once is dropped.

    A run can't be stopped once it has begun, so one that was in an answer's way earns a rest.
    """

    def __init__(self, intake: Intake, metrics: Metrics) -> None:
        self._intake = intake
        self._metrics = metrics
        self._free = threading.Lock()
        self._rested_at = 0.0
        self._next: queue.SimpleQueue[tuple[list[Sample], ExitStack]] = queue.SimpleQueue()

    def offer(self, samples: list[Sample], pixels: ExitStack) -> None:
        """Closes `pixels`, now or once the samples have run."""
        rested = time.monotonic() + _CREDIT_SECONDS > self._rested_at
        if rested and not self._intake.has_backlog and self._free.acquire(blocking=False):
            self._next.put((samples, pixels))
        else:
            pixels.close()

    def serve(self) -> None:
        while True:
            samples, pixels = self._next.get()
            start, taken = time.monotonic(), self._intake.taken
            self._run(samples, pixels)
            if self._intake.taken > taken:
                self._rested_at = max(self._rested_at, start) + (time.monotonic() - start) / _SHARE
            self._free.release()

    def _run(self, samples: list[Sample], pixels: ExitStack) -> None:
        with pixels:
            for shadow, views, labels in samples:
                name, version, _ = shadow.loaded.key
                step = shadow.loaded.model.batch_sizes[-1]
                try:
                    for at in range(0, len(views), step):
                        self._compare(shadow, views[at : at + step], labels[at : at + step])
                except Exception:
                    log.exception("%s: the shadow, version %s, failed", name, version)
                    self._metrics.model_requests(name, version, InternalError.status).inc()

    def _compare(self, shadow: Shadow, views: Views, answered: list[str]) -> None:
        key, signature = shadow.loaded.key, shadow.loaded.stored.signature
        windows = [signature.window(box_of(view).size, 0) for view in views]
        for name, column in zip(Window._fields, zip(*windows, strict=True), strict=True):
            views[name] = column  # it may prepare a picture in another way
        outputs = shadow.loaded.model.run(views).outputs
        if not np.isfinite(outputs).all():
            raise ArithmeticError("Its output is not finite")
        for ours, theirs in zip(
            signature.best(signature.postprocess(outputs))[0], answered, strict=True
        ):
            shadow.comparisons += 1
            shadow.agreements += ours == theirs
            agrees = "true" if ours == theirs else "false"
            self._metrics.shadow_comparisons(key.name, key.version, agrees).inc()
