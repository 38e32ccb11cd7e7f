"""Tells the front ends, the metrics and the log when a worker's status changes."""

import logging
import math

from foveate.channel.status import ModelStatus, WorkerStatus
from foveate.core.models import ModelKey
from foveate.monitoring.metrics import Metrics
from foveate.worker.peers import Peers

# These have a series from the start. Any other part gets one when it first falls back.
_WORKER_PARTS = ("device", "decoder", "runtime")
_MODEL_PARTS = (
    "decoder",
    "precision",
    "instance_norm",
    "encoder",
    "runtime",
    "cuda_graph",
    "batch_sizes",
    "batching",
)

log = logging.getLogger(__name__)


class StatusPublisher:
    def __init__(self, peers: Peers, metrics: Metrics) -> None:
        self._peers = peers
        self._metrics = metrics
        self._last: WorkerStatus | None = None
        self._fallbacks: dict[str, dict[str, str]] = {}

    def publish(self, status: WorkerStatus) -> None:
        if status == self._last:
            return
        self._report_fallbacks("", status.fallbacks)
        before = self._last.models if self._last else {}
        for name in before | status.models:
            if before.get(name) != status.models.get(name):
                self._report(name, before.get(name), status.models.get(name))
        self._last = status
        self._peers.publish(status.model_dump_json())

    def _report(self, name: str, old: ModelStatus | None, new: ModelStatus | None) -> None:
        # A series can't be taken back from the other processes, so an unloaded model's is NaN.
        self._metrics.model_ready(name).set(new.state == "ready" if new else math.nan)
        if not old:
            self._metrics.model_queue_depth(name).set(0)
        versions = new.versions if new else []
        self._report_fallbacks(name, dict(item for v in versions for item in v.fallbacks.items()))
        for status, ended in ((old, True), (new, False)):
            if status and (trial := status.trial):
                percent = self._metrics.trial_percent(name, trial.version, trial.kind)
                percent.set(0 if ended else trial.percent)
        if (trial_now := _trial(new)) != _trial(old):
            log.info("%s: %s", name, trial_now or "the trial has ended")
        if not new:
            log.info("%s: unloaded", name)
        elif versions and _keys(new) != _keys(old):
            for version in versions:
                log.info(
                    "%s: ready in %s, version %s", name, version.precision, version.key.version
                )

    def _report_fallbacks(self, model: str, fallbacks: dict[str, str]) -> None:
        before, self._fallbacks[model] = self._fallbacks.get(model, {}), fallbacks
        for part in {*(_MODEL_PARTS if model else _WORKER_PARTS), *before, *fallbacks}:
            self._metrics.fallback(part, model).set(part in fallbacks)
        for part, reason in fallbacks.items():
            if before.get(part) != reason:
                log.warning("%s", f"{model}: {reason}" if model else reason)


def _trial(status: ModelStatus | None) -> str | None:
    if not (status and (trial := status.trial)):
        return None
    return f"version {trial.version} is a {trial.kind} on {trial.percent:g}%"


def _keys(status: ModelStatus | None) -> list[ModelKey]:
    return [version.key for version in status.versions] if status else []
