"""Turns what the loop tells into metrics."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from foveate.core.batches import JobState, RunBatch
from foveate.core.models import LoadedModel
from foveate.core.observer import Observer
from foveate.core.outputs import Answered
from foveate.decoders.base import PIXELS
from foveate.errors import InternalError
from foveate.monitoring.metrics import STAGES, Metrics
from foveate.worker.predictions import Predictions


class Recorder(Observer):
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._predictions = Predictions(metrics)
        self._stages = [metrics.stage_seconds(stage) for stage in STAGES]
        self._names: set[str] = set()

    def decoded(self, decoder: str, pictures: int) -> None:
        if decoder != PIXELS.name:  # a front end has counted those
            self._metrics.images_decoded(decoder).inc(pictures)

    def ran(self, batch: RunBatch, answered: list[Answered]) -> None:
        key, runtime, views = batch.model.key, batch.model.model.runtime, len(batch.views)
        self._metrics.batch_size.observe(views)
        self._metrics.images_inferred(key.name, runtime.split()[0]).inc(views)
        for head, rows in answered:
            if head.labelled:
                best = rows.argmax(axis=1)
                labels = [head.labels[index] for index in best.tolist()]
                self._predictions.count(key, labels, rows[np.arange(len(rows)), best].tolist())

    def compared(self, shadow: LoadedModel, agreements: list[bool]) -> None:
        for agrees, count in Counter(agreements).items():
            self._metrics.shadow_comparisons(*shadow.key[:2], str(agrees).lower()).inc(count)

    def shadow_failed(self, shadow: LoadedModel) -> None:
        self._metrics.model_requests(*shadow.key[:2], InternalError.status).inc()

    def waiting(self, views: Counter[LoadedModel]) -> None:
        by_name = dict.fromkeys(self._names, 0)
        for model, count in views.items():
            by_name[model.key.name] = by_name.get(model.key.name, 0) + count
        for name, count in by_name.items():
            self._metrics.model_queue_depth(name).set(count)
        self._names = {model.key.name for model in views}

    def finished(self, states: Sequence[JobState]) -> None:
        times = [state.stage_seconds for state in states if not state.status]
        for stage, column in zip(self._stages, zip(*times, strict=True), strict=False):
            stage.observe_all(column)
