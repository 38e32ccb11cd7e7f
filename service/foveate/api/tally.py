"""The metrics of pictures in flight, written once the job or the answer is on its way."""

import asyncio
from collections.abc import Sequence

from foveate.metrics import STAGES, Metrics


class Tally:
    def __init__(self, metrics: Metrics) -> None:
        self._depth = metrics.queue_depth
        self._stages = [metrics.stage_seconds.labels(stage) for stage in STAGES]
        self._in_flight = 0
        self._timings: list[Sequence[float]] = []
        self._write_due = False

    def enter(self) -> None:
        self._in_flight += 1
        self._write_soon()

    def leave(self, stage_ms: Sequence[float]) -> None:
        """A picture that failed has no times."""
        self._in_flight -= 1
        self._timings.append(stage_ms)
        self._write_soon()

    def _write_soon(self) -> None:
        if not self._write_due:
            self._write_due = True
            asyncio.get_running_loop().call_soon(self._write)

    def _write(self) -> None:
        self._write_due = False
        self._depth.set(self._in_flight)
        for timing in self._timings:
            for stage, milliseconds in zip(self._stages, timing, strict=False):
                stage.observe(milliseconds / 1000)
        self._timings.clear()
