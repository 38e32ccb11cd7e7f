"""Keeps a worker's loaded models in step with what the supervisor has decided."""

import functools
import gc
import logging
import os
import queue
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from foveate.backends.base import Backend, Model
from foveate.channel.state import SharedState
from foveate.channel.status import (
    ModelStatus,
    Receipt,
    TrialStatus,
    VersionStatus,
    WorkerStatus,
)
from foveate.core.models import LoadedModel, ModelKey, Shadow
from foveate.errors import SetupError, one_line
from foveate.lifecycle.leases import is_leased
from foveate.lifecycle.rollouts import ModelState, Rollouts
from foveate.lifecycle.snapshot import Snapshot
from foveate.repository.defaults import TASK_NAMES, Defaults
from foveate.repository.store import Store
from foveate.repository.versions import FIRST
from foveate.settings import Settings
from foveate.system import heap

# Time for a front end to hear of a model, and so to hold it, before its absence counts.
_GRACE_SECONDS = 0.1
_POLL_SECONDS = 0.1
_MAX_CAUSE = 1500
_OVERTAKEN = "A later request has unloaded it"

log = logging.getLogger(__name__)


class _Failure(NamedTuple):
    request: int
    cause: str


class Loader:
    """Loads on a second thread, so that a long build delays no switch or unload."""

    def __init__(
        self,
        backend: Backend,
        loaded: dict[int, LoadedModel],
        publish: Callable[[WorkerStatus], None],
        settings: Settings,
        shared: SharedState,
    ) -> None:
        self.ready = False
        """It is true once any model has loaded."""
        self._backend = backend
        self._store = Store(settings.models)
        self._shared = shared
        self._loaded = loaded
        self._idle: queue.SimpleQueue[tuple[ModelKey, Model]] = queue.SimpleQueue()
        self._on_status = publish
        self._failures: dict[ModelKey, _Failure] = {}
        self._needed_at: dict[ModelKey, float] = {}
        self._progress: dict[str, str] = {}
        self._tasks_in_folder = functools.cache(self._store.tasks_of)
        self._thread = ThreadPoolExecutor(1)
        self._job: Future[None] | None = None

    def serve(self) -> None:
        """Raises SetupError if none of the first models can be used."""
        while True:
            if self._step():
                continue
            if not self._job:
                time.sleep(_POLL_SECONDS)
            elif wait([self._job], _POLL_SECONDS).done:
                self._job.result()  # raises if the device is lost
                self._job = None
                heap.trim()  # loading makes and drops several copies of the weights

    def _step(self) -> bool:
        """Acts on the supervisor's decisions, and says whether it has reported anything."""
        states, defaults = self._shared.ask(Rollouts.models)
        for state in states:
            state.tasks = state.tasks or self._tasks_in_folder(state.name)
        self._cast_shadows(states)
        self._publish(states, defaults)
        needed = {key for state in states for key in state.keys}
        self._keep_only(needed)
        for stale in set(self._failures) - needed:
            del self._failures[stale]

        states.sort(key=lambda state: _turn(state, defaults))
        for state in states:
            if key := self._untried(state.serving, state.since):
                self._start_loading(key, state.since)
        return any(map(self._advance, states))

    def _advance(self, state: ModelState) -> bool:
        """Does this worker's next part in a roll-out."""
        if state.awaits(state.asked):
            self._propose(state)
            heap.trim()
            return True
        if not (candidate := state.candidate) or os.getpid() in candidate.passed | candidate.failed:
            return False
        error = self._failure(candidate.keys, candidate.request)
        if not error and (key := self._untried(candidate.keys, candidate.request)):
            if not self._job:
                self._shared.ask(Rollouts.begin, state.name, candidate, os.getpid())
                self._start_loading(key, candidate.request)
            return False
        self._shared.ask(Rollouts.report, state.name, candidate, os.getpid(), error)
        return True

    def _propose(self, state: ModelState) -> None:
        def take(version: str) -> Snapshot:
            return Snapshot.take(self._store.open(state.name, version))

        try:
            snapshots = [*map(take, state.versions or self._store.in_use(state.name))]
            trial = None if state.versions else self._store.trial(state.name)
        except Exception as error:
            self._shared.ask(Rollouts.refuse, state.name, state.asked, _logged(state.name, error))
            return
        cause = None
        if trial:
            try:
                snapshots.append(take(trial.version))
            except Exception as error:
                cause, trial = _logged(state.name, error, trial.version), None
        self._shared.ask(Rollouts.propose, state.name, state.asked, snapshots, trial, cause)

    def _cast_shadows(self, states: list[ModelState]) -> None:
        shadows: dict[int, Shadow] = {}
        for state in states:
            trial = state.trial
            if (
                trial
                and trial.kind == "shadow"
                and (loaded := self._loaded.get(state.serving[-1].id))
            ):
                shadows[state.serving[0].id] = Shadow(loaded, trial.percent)
        for id, loaded in list(self._loaded.items()):
            old, new = loaded.shadow, shadows.get(id)
            if not (old and new and old.loaded is new.loaded):
                loaded.shadow = new
            else:  # the same trial, so its counts go on
                old.percent = new.percent

    def _start_loading(self, key: ModelKey, request: int) -> None:
        self._job = self._job or self._thread.submit(self._load, key, request)

    def _load(self, key: ModelKey, request: int) -> None:
        def progress(step: str) -> None:
            log.info("%s: %s", key.name, step)
            self._progress[key.name] = step

        if not (snapshot := self._shared.ask(Rollouts.snapshot, key)):
            return  # it has been unloaded meanwhile
        try:
            stored = snapshot.open()
            model = self._backend.load(stored, progress)
            self._needed_at[key] = time.monotonic()
            self._loaded[key.id] = loaded = LoadedModel(key, model, stored)
            weakref.finalize(loaded, self._idle.put, (key, model))
        except Exception as error:
            self._backend.check_health()
            self._failures[key] = _Failure(request, _logged(key.name, error, key.version))
        self._progress.pop(key.name, None)

    def _keep_only(self, needed: set[ModelKey]) -> None:
        """Closes any other model once no request can name it and no job refers to it."""
        now = time.monotonic()
        for id in list(self._loaded):
            if (key := self._loaded[id].key) in needed:
                self._needed_at[key] = now
            elif now - self._needed_at[key] > _GRACE_SECONDS and not is_leased(self._shared, key):
                del self._loaded[id], self._needed_at[key]
        while not self._idle.empty():
            key, model = self._idle.get()
            model.close()
            gc.collect()  # a cycle from its loading would keep its snapshot
            heap.trim()
            log.info("%s: version %s is unloaded", key.name, key.version)

    def _untried(self, keys: list[ModelKey], request: int) -> ModelKey | None:
        missing = (key for key in keys if key.id not in self._loaded)
        return next((key for key in missing if not self._failure([key], request)), None)

    def _failure(self, keys: list[ModelKey], request: int) -> str | None:
        """Says why one of these has failed to load. A later request gives it another try."""
        failures = (self._failures.get(key) for key in keys if key.id not in self._loaded)
        return next((each.cause for each in failures if each and each.request >= request), None)

    def _publish(self, states: list[ModelState], defaults: Defaults) -> None:
        backend = self._backend
        status = WorkerStatus(
            pid=os.getpid(),
            device=backend.device,
            runtime=backend.runtime,
            defaults=defaults,
        )
        if backend.is_open:
            status.decoders, status.fallbacks = backend.stage.decoders, dict(backend.fallbacks)
        for state in states:
            model = self._describe(state)
            if state.wanted:
                status.models[state.name] = model
            if not state.serving:
                status.receipts[state.name] = Receipt(state.answered, state.error or _OVERTAKEN)
            elif model.state != "loading":
                status.receipts[state.name] = Receipt(state.answered, model.detail)
        self._on_status(status)

        phases = {model.state for model in status.models.values()}
        if phases == {"failed"} and not self.ready:
            causes = (f"{model.name}: {model.detail}" for model in status.models.values())
            raise SetupError(f"No model can be served. {' '.join(causes)}")
        self.ready |= "ready" in phases or not phases

    def _describe(self, state: ModelState) -> ModelStatus:
        status = ModelStatus(
            name=state.name, tasks=state.tasks, number=state.number, since=state.since
        )
        status.awaited = bool(state.serving) or (state.at_start and not state.answered)
        if state.serving and all(key.id in self._loaded for key in state.in_use):
            status.state, status.detail = "ready", state.error
            versions = [self._loaded[key.id] for key in state.serving if key.id in self._loaded]
            status.versions = [*map(_version_status, versions)]
            if state.trial and len(versions) == len(state.serving):
                status.trial = trial = TrialStatus(**state.trial.model_dump())
                if shadow := versions[0].shadow:
                    counts = {"comparisons": shadow.comparisons, "agreements": shadow.agreements}
                    status.trial = trial.model_copy(update=counts)
        elif cause := self._failure(state.in_use, state.since):
            status.state, status.detail = "failed", cause
        elif not state.serving and state.is_decided:
            status.state, status.detail = "failed", state.error
        else:
            status.detail = self._progress.get(state.name)
        return status


def _version_status(loaded: LoadedModel) -> VersionStatus:
    model = loaded.model
    return VersionStatus(
        key=loaded.key,
        manifest=loaded.stored.manifest,
        labels=loaded.stored.labels,
        batch_sizes=model.batch_sizes,
        runtime=model.runtime,
        precision=model.precision,
        instance_norm=model.instance_norm,
        fallbacks=dict(model.fallbacks),
    )


def _turn(state: ModelState, defaults: Defaults) -> tuple[bool, ...]:
    """Defaults load first, in the tasks' order. Styles load last, since they take longest."""
    return "stylize" in state.tasks, *(state.name != defaults.get(task) for task in TASK_NAMES)


def _logged(name: str, error: Exception, version: str = FIRST) -> str:
    cause = one_line(error)[:_MAX_CAUSE]
    cause = cause if version == FIRST else f"Version {version}: {cause}"
    log.error("%s: %s", name, cause, exc_info=not isinstance(error, SetupError))
    return cause
