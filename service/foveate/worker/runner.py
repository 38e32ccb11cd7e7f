"""A thread that takes a batch, has its pictures decoded, runs each view, and answers."""

import logging
import math
import time
from contextlib import ExitStack
from itertools import accumulate

import numpy as np

from foveate.backends.base import PIXELS, Backend
from foveate.channel.messages import JobStatus, Queue
from foveate.images.faults import is_shortage
from foveate.images.records import pixel_counts
from foveate.lifecycle.loader import LoadedModel
from foveate.monitoring.metrics import Metrics
from foveate.settings import Settings
from foveate.worker.batching import Batch, run_length
from foveate.worker.intake import Intake
from foveate.worker.peers import reply, results_for
from foveate.worker.predictions import Predictions
from foveate.worker.shadows import Sample, Shadows, draw

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        queue: Queue,
        intake: Intake,
        backend: Backend,
        shadows: Shadows,
        metrics: Metrics,
        settings: Settings,
    ) -> None:
        self._queue = queue
        self._intake = intake
        self._backend = backend
        self._metrics = metrics
        self._shadows = shadows
        self._predictions = Predictions(metrics)
        self._hang_timeout = settings.hang_timeout
        self._spin_seconds = settings.spin_ms / 1000
        self._due = math.inf

    @property
    def stuck(self) -> bool:
        return time.monotonic() > self._due

    def serve(self) -> None:
        spin_until = 0.0
        while True:
            spin_until = self._answer(self._intake.take(self._queue, spin_until))

    def _answer(self, batch: Batch) -> float:
        """Returns until when to stay awake: a lone client's next request is due at once."""
        start, samples = time.monotonic(), []
        ends = [not left for left in batch.records["views_left"].tolist()]
        jobs = _select(batch.records, [row for row, is_last in enumerate(ends) if is_last])
        owners = list(accumulate(ends[:-1], initial=0))
        results = results_for(jobs, JobStatus.DONE)
        try:
            with ExitStack() as pixels:
                samples = self._run(batch, jobs, owners, results, pixels)
                kept = pixels.pop_all() if samples else pixels
        except Exception as error:
            self._backend.check_health()  # if this raises, the worker ends and is replaced
            names = ", ".join(loaded.key.name for loaded in batch.models.values())
            log.exception("A batch of %d for %s failed", len(jobs), names)
            results["status"] = JobStatus.NO_MEMORY if is_shortage(error) else JobStatus.FAILED
        self._due = math.inf
        reply(batch.peers, jobs, results)
        if samples:
            self._shadows.offer(samples, kept)
        end = time.monotonic()
        lone_and_quick = len(jobs) == 1 and end - start < self._spin_seconds
        return end + self._spin_seconds if lone_and_quick else 0

    def _run(
        self,
        batch: Batch,
        jobs: np.ndarray,
        owners: list[int],
        results: np.ndarray,
        pixels: ExitStack,
    ) -> list[Sample]:
        """`owners` has each record's place among the jobs. Returns what shadows may run."""
        self._due = time.monotonic() + self._hang_timeout
        start, records, decoders = time.monotonic_ns(), batch.records, jobs["decoder"].tolist()
        results["queue_ns"] = start - jobs["sent"]
        stage = self._backend.stage
        decoded = pixels.enter_context(stage.decoded(_locate(batch, jobs), decoders))
        results["decode_ns"] = time.monotonic_ns() - start
        addresses, samples = decoded.addresses.tolist(), []
        records["view"]["address"] = [addresses[owner] for owner in owners]
        by_model: dict[int, list[int]] = {id: [] for id in batch.models}
        for row, id in enumerate(records["model"].tolist()):
            if owners[row] not in decoded.failed:
                by_model[id].append(row)
        for id, rows in by_model.items():
            loaded = batch.models[id]
            while count := run_length(len(rows), loaded.model.batch_sizes):
                samples += self._infer(batch, loaded, rows[:count], owners, results)
                rows = rows[count:]
        for row in sorted(decoded.failed, reverse=True):
            results["status"][row] = JobStatus.UNDECODABLE
            name = stage.decoders[decoders.pop(row)].name
            log.warning("The %s decoder gave up: decoding a picture on the CPU", name)
        for decoder in set(decoders) - {PIXELS}:
            self._metrics.images_decoded(stage.decoders[decoder].name).inc(decoders.count(decoder))
        return samples

    def _infer(
        self,
        batch: Batch,
        loaded: LoadedModel,
        rows: list[int],
        owners: list[int],
        results: np.ndarray,
    ) -> list[Sample]:
        self._due = time.monotonic() + self._hang_timeout * loaded.stored.signature.first.patience
        records = _select(batch.records, rows)
        inference = loaded.model.run(records["view"], bool(records["as_jpeg"][0]))

        inferred, outputs = time.monotonic_ns(), inference.outputs
        if overflowed := outputs.dtype.kind == "f" and not np.isfinite(outputs).all():  # in FP16
            results["status"][np.take(owners, rows)[~np.isfinite(outputs).all(1)]] = (
                JobStatus.FAILED
            )
            outputs = np.nan_to_num(outputs, posinf=0, neginf=0)
        if inference.is_jpeg:
            results["jpeg_size"] = outputs.size
        signature = loaded.stored.signature
        _write_outputs(batch, records, finished := signature.postprocess(outputs))
        labels, scores = ([], []) if overflowed else signature.best(finished)
        self._predictions.count(loaded.key, labels, scores)

        # Every job of a batch waits for all its runs.
        results["preprocess_ns"] += inference.preprocess_ns
        results["infer_ns"] += inference.infer_ns
        results["postprocess_ns"] += time.monotonic_ns() - inferred
        self._metrics.batch_size.observe(len(rows))
        self._metrics.images_inferred(loaded.key.name, loaded.model.runtime.split()[0]).inc(
            len(rows)
        )
        return draw(loaded.shadow, records["view"], labels)


def _select(records: np.ndarray, rows: list[int]) -> np.ndarray:
    """Mostly it is all of them. `take` would let go of the GIL, and wait to get it back."""
    return records if len(rows) == len(records) else records.take(rows)


def _locate(batch: Batch, jobs: np.ndarray) -> np.ndarray:
    """The jobs' pictures, with addresses in place of the offsets into their arenas."""
    pictures = jobs["view"]
    sizes = np.where(jobs["decoder"] == PIXELS, 3 * pixel_counts(pictures), pictures["jpeg_size"])
    places = zip(jobs["peer"].tolist(), pictures["address"].tolist(), sizes.tolist(), strict=True)
    pictures["address"] = [batch.peers[peer].locate(start, size) for peer, start, size in places]
    return pictures


def _write_outputs(batch: Batch, records: np.ndarray, outputs: np.ndarray) -> None:
    size, rows = outputs[0].nbytes, np.ascontiguousarray(outputs).data.cast("B")
    columns = (records[name].tolist() for name in ("peer", "start", "output", "output_size"))
    for row, (peer, start, offset, room) in enumerate(zip(*columns, strict=True)):
        batch.peers[peer].write(start + offset, room, rows[row * size : (row + 1) * size])
