"""The one loop that takes every job through a device. `Loop.step` shows the whole of it."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from foveate.backends.base import Backend, DecodedPictures, Inference, Work
from foveate.core import outputs, shadows
from foveate.core.batches import DecodeBatch, JobState, RunBatch
from foveate.core.jobs import JobStatus
from foveate.core.models import LoadedModel
from foveate.core.observer import Observer
from foveate.core.scheduler import Scheduler
from foveate.core.sleep import Sleeper
from foveate.decoders import DECODERS
from foveate.images.faults import is_shortage
from foveate.images.records import PICTURE_BYTES, VIEW
from foveate.settings import Settings

_SWEEP_SECONDS = 0.05

log = logging.getLogger(__name__)


class _InFlight(NamedTuple):
    batch: DecodeBatch | RunBatch
    work: Work[Any]
    started: float


class Loop:
    """One thread calls `wait` and `step` in turn. Another may add and remove `models`."""

    def __init__(
        self,
        backend: Backend,
        models: Mapping[int, LoadedModel],
        settings: Settings,
        observer: Observer | None = None,
    ) -> None:
        self._backend, self._stage, self._models = backend, backend.stage, models
        self._scheduler = Scheduler(DECODERS, self._stage.memory_bytes, self._stage.batch_bytes)
        self._observer = observer or Observer()
        self._sleeper = Sleeper(settings.spin_ms / 1000, _SWEEP_SECONDS)
        self._hang_timeout = settings.hang_timeout
        self._in_flight: list[_InFlight] = []
        self._stepping_since: float | None = None
        self._swept_at = 0.0

    def step(self, arrived: Sequence[JobState] = ()) -> list[JobState]:
        """Takes in jobs, and gives those that have finished. Raises if the device is lost."""
        self._stepping_since = time.monotonic()
        for state in arrived:
            self._receive(state)
        self._sleeper.note_arrivals(len(arrived))
        self._sweep()
        with self._backend.in_use():
            while batch := self._scheduler.next_batch(time.monotonic()):
                self._submit(batch)
            for flying in [each for each in self._in_flight if each.work.done()]:
                self._complete(flying)
        return self._finish(self._scheduler.take_finished())

    def wait(self, fd: int | None = None) -> None:
        """Sleeps until a step may have something to do, or until `fd` can be read."""
        self._sleeper.sleep([each.work for each in self._in_flight], fd)

    def wake(self) -> None:
        """Ends a `wait`. Any thread may call this."""
        self._sleeper.wake()

    @property
    def is_stuck(self) -> bool:
        """Says whether a step or a batch has taken too long. Any thread may ask."""
        now, since = time.monotonic(), self._stepping_since
        late = (now - each.started > self._patience(each.batch) for each in self._in_flight[:])
        return any(late) or (since is not None and now - since > self._hang_timeout)

    def _receive(self, state: JobState) -> None:
        for index, view in enumerate(state.job.views):
            if model := self._models.get(view.model):
                state.views_by_model.setdefault(model, []).append(index)
            else:
                state.fail(JobStatus.MODEL_GONE)
        self._scheduler.add(state)

    def _sweep(self) -> None:
        if (now := time.monotonic()) > self._swept_at + _SWEEP_SECONDS:
            self._swept_at = now
            self._scheduler.drop_unwanted(now)
            for batch, work, _ in self._in_flight:
                if isinstance(batch, RunBatch) and not batch.is_wanted(now):
                    self._backend.interrupt(work)
            self._observer.waiting(self._scheduler.waiting_views())

    def _submit(self, batch: DecodeBatch | RunBatch) -> None:
        started = time.monotonic()
        try:
            work = self._decode(batch) if isinstance(batch, DecodeBatch) else self._run(batch)
        except Exception as error:
            self._fail(batch, error)
            self._end(batch)
        else:
            self._sleeper.watch(work)
            self._in_flight.append(_InFlight(batch, work, started))

    def _decode(self, batch: DecodeBatch) -> Work[Any]:
        pictures = [state.job.picture for state in batch.states]
        return self._stage.submit(batch.decoder, pictures, batch.targets, batch.scratch)

    def _run(self, batch: RunBatch) -> Work[Any]:
        records = [state.decoded + state.job.views[index].geometry for state, index in batch.views]
        views, as_jpeg = np.frombuffer(b"".join(records), VIEW), batch.views[0][0].job.as_jpeg
        return self._backend.submit(batch.model.model, views, as_jpeg)

    def _complete(self, flying: _InFlight) -> None:
        batch = flying.batch
        self._in_flight = [each for each in self._in_flight if each is not flying]
        try:
            if isinstance(batch, DecodeBatch):
                self._complete_decode(batch, flying.work.result(), flying.started)
            elif batch.is_shadow:
                rows = outputs.postprocess(batch, flying.work.result())
                self._observer.compared(batch.model, list(shadows.compare(batch, rows)))
            else:
                self._complete_run(batch, flying.work.result())
        except Exception as error:
            self._fail(batch, error)
            error.__traceback__ = None  # a future keeps its error, so these frames make a cycle
        self._end(batch)

    def _complete_decode(self, batch: DecodeBatch, done: DecodedPictures, started: float) -> None:
        seconds = time.monotonic() - started
        for state, address, pixels in zip(batch.states, *done, strict=True):
            picture = state.job.picture
            state.decoded = PICTURE_BYTES.pack(
                address, 0, picture.stored_width, picture.stored_height, picture.orientation
            )
            state.pixels, state.decode_seconds = pixels, seconds
            if not address:
                state.fail(JobStatus.UNDECODABLE)
                log.warning("The %s decoder gave up: decoding a picture on the CPU", batch.decoder)
        self._observer.decoded(batch.decoder, len(batch.states) - done.addresses.count(0))

    def _complete_run(self, batch: RunBatch, inference: Inference) -> None:
        start, answered = time.monotonic(), []
        if batch.model.stored.signature.is_style:
            outputs.hand_out_picture(batch, inference)
        else:
            rows = outputs.postprocess(batch, inference)
            answered = list(outputs.hand_out_rows(batch, rows))
            self._scheduler.add_shadows(shadows.draw(batch, rows, start), start)
        self._observer.ran(batch, answered)
        a, b, c = inference.preprocess_ns / 1e9, inference.infer_ns / 1e9, time.monotonic() - start
        for state in {state for state, _ in batch.views}:
            preprocess, infer, postprocess = state.run_seconds
            state.run_seconds = preprocess + a, infer + b, postprocess + c

    def _end(self, batch: DecodeBatch | RunBatch) -> None:
        self._sleeper.stay_awake()  # its slot is free for another
        if isinstance(batch, DecodeBatch):
            self._scheduler.end_decode(batch)
        else:
            self._scheduler.end_run(batch, time.monotonic())

    def _fail(self, batch: DecodeBatch | RunBatch, error: Exception) -> None:
        self._backend.check_health()  # it also waits for any work that was half queued
        if isinstance(batch, RunBatch) and not batch.is_wanted(time.monotonic()):
            return  # it was interrupted
        if isinstance(batch, DecodeBatch):
            states, title = batch.states, f"the {batch.decoder} decoder"
        else:
            states, title = [state for state, _ in batch.views], batch.model.key.name
            if batch.is_shadow:
                title = f"the shadow of {title}, version {batch.model.key.version},"
                self._observer.shadow_failed(batch.model)
        log.exception("A batch of %d for %s failed", len(states), title)
        for state in states:
            state.fail(JobStatus.NO_MEMORY if is_shortage(error) else JobStatus.FAILED)

    def _finish(self, finished: list[JobState]) -> list[JobState]:
        now, self._stepping_since = time.monotonic(), None
        for state in finished:
            state.finish(now)
        self._sleeper.note_finished(len(finished))
        return finished

    def _patience(self, batch: DecodeBatch | RunBatch) -> float:
        factor = batch.model.stored.signature.first.patience if isinstance(batch, RunBatch) else 1
        return factor * self._hang_timeout
