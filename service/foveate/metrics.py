"""Prometheus metrics. Each process writes its own files; a scrape sums them."""

import os
import platform
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

from foveate import __version__

STAGES = ("queue", "decode", "preprocess", "infer", "postprocess")
_SECONDS = [step * 10.0**power for power in range(-4, 1) for step in (1, 2.5, 5)] + [10, 30]


class Metrics:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        # The client picks its storage when first imported, which is before there is a folder.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = self._folder
        pid = os.getpid()  # or each update makes that system call; none of our processes forks
        values.ValueClass = values.MultiProcessValue(lambda: pid)  # type: ignore[no-untyped-call]
        seconds = [round(bound, 5) for bound in _SECONDS]

        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, labels, registry=None, multiprocess_mode="livemax")

        self.requests = Counter(
            "foveate_requests", "Requests answered.", ["route", "model", "status"], registry=None
        )
        self.request_seconds = Histogram(
            "foveate_request_duration_seconds",
            "Time from a request's headers to its answer.",
            ["route"],
            buckets=seconds,
            registry=None,
        )
        self.stage_seconds = Histogram(
            "foveate_stage_duration_seconds",
            "Time that a picture spent in a stage.",
            ["stage"],
            buckets=seconds,
            registry=None,
        )
        self.batch_size = Histogram(
            "foveate_batch_size",
            "Pictures in a batch.",
            buckets=[1, 2, 4, 8, 16, 32, 64, 128],
            registry=None,
        )
        self.images_decoded = Counter(
            "foveate_images_decoded", "Pictures decoded.", ["decoder"], registry=None
        )
        self.images_inferred = Counter(
            "foveate_images_inferred", "Pictures run.", ["model", "runtime"], registry=None
        )
        self.worker_restarts = Counter(
            "foveate_worker_restarts", "Workers replaced.", registry=None
        )
        self.queue_depth = Gauge(
            "foveate_queue_depth",
            "Pictures uploaded and not yet answered.",
            registry=None,
            multiprocess_mode="livesum",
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
        build.labels(__version__, platform.python_version()).set(1)

    def forget(self, pid: int) -> None:
        """Drop a dead process's gauges. Its counts stay in the sums."""
        mark_process_dead(pid, self._folder)  # type: ignore[no-untyped-call]

    def render(self) -> bytes:
        registry = CollectorRegistry()
        MultiProcessCollector(registry, self._folder)  # type: ignore[no-untyped-call]
        return generate_latest(registry)
