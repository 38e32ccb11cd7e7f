"""The service's Prometheus metrics. Each process writes its own; a scrape sums them."""

import platform
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from prometheus_client import Metric, generate_latest

from foveate import __version__
from foveate.monitoring.series import SeriesTable

STAGES = ("queue", "decode", "preprocess", "infer", "postprocess")
_SECONDS = [round(step * 10.0**power, 5) for power in range(-4, 1) for step in (1, 2.5, 5)]
_SECONDS += [10, 30]
_SCORES = [tenths / 10 for tenths in range(1, 11)]
_ANSWERS = ("foveate_predictions", "foveate_best_score")


class Metrics:
    def __init__(self, path: Path, process: int) -> None:
        self._table = table = SeriesTable(path, process)
        counter, gauge, histogram = table.counter, table.gauge, table.histogram

        self.requests = counter(
            "foveate_requests", "Requests answered.", "route", "model", "status"
        )
        self.request_seconds = histogram(
            "foveate_request_duration_seconds",
            "Time from a request's headers to its answer.",
            _SECONDS,
            "route",
        )
        self.model_seconds = histogram(
            "foveate_model_request_duration_seconds",
            "Time from a request's headers to its answer, for those that a model answered.",
            _SECONDS,
            "model",
            "version",
        )
        self.stage_seconds = histogram(
            "foveate_stage_duration_seconds",
            "Time that a picture spent in a stage.",
            _SECONDS,
            "stage",
        )
        self.batch_size = histogram(
            "foveate_batch_size", "Views in a batch.", [1, 2, 4, 8, 16, 32, 64, 128]
        )()
        self.images_decoded = counter("foveate_images_decoded", "Pictures decoded.", "decoder")
        self.images_inferred = counter("foveate_images_inferred", "Views run.", "model", "runtime")
        self.views = counter(
            "foveate_views", "Whole pictures and boxes that were answered.", "model", "view"
        )
        self.model_requests = counter(
            "foveate_model_requests", "Requests that a version got.", "model", "version", "status"
        )
        self.predictions = counter(
            "foveate_predictions", "Best labels.", "model", "version", "label"
        )
        self.best_score = histogram(
            "foveate_best_score", "Scores of the best labels.", _SCORES, "model", "version"
        )
        self.shadow_comparisons = counter(
            "foveate_shadow_comparisons",
            "Answers that a shadow version was compared with.",
            "model",
            "version",
            "agrees",
        )
        self.trial_percent = gauge(
            "foveate_trial_percent", "A version's share while on trial.", "model", "version", "kind"
        )
        self.worker_restarts = counter("foveate_worker_restarts", "Workers replaced.")()
        self.front_end_restarts = counter("foveate_front_end_restarts", "Front ends replaced.")()
        self.log_lines_dropped = counter(
            "foveate_log_lines_dropped", "Log lines lost because nothing read standard error."
        )()
        self.queue_depth = gauge(
            "foveate_queue_depth", "Pictures uploaded and not yet answered.", merge=sum
        )()
        self.queue_depth.set(0)
        self.model_queue_depth = gauge(
            "foveate_model_queue_depth", "Views that wait in a worker.", "model", merge=sum
        )
        self.model_ready = gauge("foveate_model_ready", "1 if usable; NaN once unloaded.", "model")
        self.gpu_memory_used = gauge("foveate_gpu_memory_used_bytes", "Memory in use.", "device")
        self.gpu_memory_total = gauge("foveate_gpu_memory_total_bytes", "All memory.", "device")
        self.worker_info = gauge(
            "foveate_worker_info", "What a worker runs on.", "device", "runtime", "decoder"
        )
        self.fallback = gauge(
            "foveate_fallback", "1 if a slower path stands in for a faster one.", "part", "model"
        )
        build = gauge("foveate_build_info", "Versions.", "version", "python")
        build(__version__, platform.python_version()).set(1)

    @property
    def series_count(self) -> int:
        """This process has written this many series. None can be taken back."""
        return self._table.own_count

    def forget(self, process: int) -> None:
        """Drops a dead process's gauges. Its successor carries its counts on."""
        self._table.drop_gauges(process)

    def render(self, answers: bool = True) -> bytes:
        """Without `answers`, it leaves out the series from which a quiet service's results show."""
        return generate_latest(self._table if answers else _WithoutAnswers(self._table))


class _WithoutAnswers(NamedTuple):
    table: SeriesTable

    def collect(self) -> Iterator[Metric]:
        return (metric for metric in self.table.collect() if metric.name not in _ANSWERS)
