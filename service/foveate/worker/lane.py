"""A thread that takes batches, runs them and answers them."""

import ctypes
import functools
import logging
import math
import time

import numpy as np

from foveate.backends.base import HARDWARE_DECODER, Backend
from foveate.channel.messages import Verdict
from foveate.metrics import Metrics
from foveate.settings import Settings
from foveate.worker.intake import Batch, Intake, reply, results_for

# A large picture's style takes a small CPU far longer than any batch of labels.
_STYLE_PATIENCE = 10

# Through PyDLL, which keeps the GIL: winning it back would take longer than the copy.
_memcpy = ctypes.PyDLL(None).memcpy
_memcpy.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]

log = logging.getLogger(__name__)


class Lane:
    def __init__(
        self, intake: Intake, backend: Backend, metrics: Metrics, settings: Settings
    ) -> None:
        self._intake = intake
        self._backend = backend
        self._metrics = metrics
        self._patience = settings.hang_timeout
        self._spin_seconds = settings.spin_ms / 1000
        self._due = math.inf
        runtime = backend.runtime.split()[0]
        # Looking a series up costs more than adding to it.
        self._inferred = functools.cache(lambda name: metrics.images_inferred.labels(name, runtime))
        self._decoded = functools.cache(metrics.images_decoded.labels)

    @property
    def stuck(self) -> bool:
        return time.monotonic() > self._due

    def serve(self) -> None:
        spin_until = 0.0
        while True:
            spin_until = self._answer(self._intake.take(spin_until))

    def _answer(self, batch: Batch) -> float:
        """Returns until when to stay awake: a lone client's next request is due at once."""
        start = time.monotonic()
        patience = self._patience * (_STYLE_PATIENCE if batch.loaded.stylizes else 1)
        self._due = start + patience
        try:
            results = self._run(batch)
        except Exception:
            self._backend.check_health()  # if this raises, the worker ends and is replaced
            log.exception("A batch of %d for %s failed", len(batch.jobs), batch.loaded.name)
            results = results_for(batch.jobs, Verdict.FAILED)
        self._due = math.inf
        self._intake.finish(batch)
        reply(batch.peers, batch.jobs, results)
        end = time.monotonic()
        lone_and_quick = len(batch.jobs) == 1 and end - start < self._spin_seconds
        return end + self._spin_seconds if lone_and_quick else 0

    def _run(self, batch: Batch) -> np.ndarray:
        jobs = batch.jobs
        results = results_for(jobs, Verdict.DONE)
        results["queue_ns"] = time.monotonic_ns() - jobs["sent"]
        outcome = batch.loaded.model.run(jobs["picture"], bool(jobs["as_jpeg"][0]))

        inferred = time.monotonic_ns()
        outputs = outcome.outputs
        if not batch.loaded.stylizes:
            outputs = softmax(outputs)
            results["verdict"][np.isnan(outputs[:, 0])] = Verdict.FAILED  # FP16 overflowed
        elif outputs[0].ndim == 1:
            results["jpeg_size"] = outputs.size
        for row in outcome.undecodable:
            results["verdict"][row] = Verdict.UNDECODABLE
        first, size = outputs.ctypes.data, outputs[0].nbytes
        for row, target in enumerate(jobs["output"].tolist()):
            _memcpy(target, first + row * size, size)

        results["decode_ns"] = outcome.decode_ns
        results["preprocess_ns"] = outcome.preprocess_ns
        results["infer_ns"] = outcome.infer_ns
        results["postprocess_ns"] = time.monotonic_ns() - inferred
        self._count(batch, len(outcome.undecodable))
        return results

    def _count(self, batch: Batch, undecodable: int) -> None:
        self._metrics.batch_size.observe(len(batch.jobs))
        self._inferred(batch.loaded.name).inc(len(batch.jobs) - undecodable)
        if jpegs := int(np.count_nonzero(batch.jobs["picture"]["jpeg_size"])):
            self._decoded(HARDWARE_DECODER).inc(jpegs - undecodable)


def softmax(logits: np.ndarray) -> np.ndarray:
    scores: np.ndarray = np.ascontiguousarray(logits - logits.max(axis=1, keepdims=True))
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores
