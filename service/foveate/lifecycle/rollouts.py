"""Which bytes a service serves, and how others take their place.

The supervisor keeps this, so it outlives any worker. A request names a model. The first worker to
read its folder proposes snapshots, every worker checks those, and only then are they served.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from foveate.core.models import ModelKey
from foveate.lifecycle.snapshot import Snapshot
from foveate.repository.defaults import Defaults
from foveate.repository.versions import Trial
from foveate.tasks import TaskName

log = logging.getLogger(__name__)


@dataclass
class Candidate:
    """Versions that the workers are checking. A worker is known by its process id."""

    request: int
    keys: list[ModelKey]
    trial: Trial | None = None
    """If there is one, the last key is its version."""
    error: str | None = None
    """It says why a version on trial has been left out."""
    checking: set[int] = field(default_factory=set)
    passed: set[int] = field(default_factory=set)
    failed: set[int] = field(default_factory=set)
    deaths: int = 0


@dataclass
class ModelState:
    """Holds all that is known of one model. Requests to load or unload it count from 1."""

    name: str
    number: int
    tasks: list[TaskName] = field(default_factory=list)
    at_start: bool = False
    wanted: bool = True
    versions: tuple[str, ...] = ()
    """These versions were asked for. With none, those in use are served."""
    asked: int = 0
    answered: int = 0
    error: str | None = None
    """It says why the request that was answered last has not had its whole effect."""
    candidate: Candidate | None = None
    serving: list[ModelKey] = field(default_factory=list)
    """The default comes first, and any version on trial last."""
    trial: Trial | None = None
    since: int = 0
    """This request brought the versions that are being served."""

    @property
    def in_use(self) -> list[ModelKey]:
        return self.serving[:-1] if self.trial else self.serving

    @property
    def is_decided(self) -> bool:
        return bool(self.serving) or self.answered == self.asked

    @property
    def keys(self) -> list[ModelKey]:
        """A worker should have these versions loaded."""
        return [*self.serving, *(self.candidate.keys if self.candidate else [])]

    def awaits(self, request: int) -> bool:
        """A model has one candidate at a time. The next answers all requests made meanwhile."""
        return not self.candidate and self.answered < request


class Rollouts:
    def __init__(self, worker_count: int) -> None:
        self._worker_count = worker_count
        self._models: dict[str, ModelState] = {}
        self._snapshots: dict[ModelKey, Snapshot] = {}
        self._defaults: Defaults = {}
        self._next_defaults: Defaults = {}
        self._dropped: set[str] = set()
        """Models that are no longer wanted, but answer until the next default has loaded."""

    def serve(self, models: Mapping[str, tuple[str, ...]], defaults: Defaults) -> Defaults:
        """Asks for just these models, each with its versions or else with those in use.

        A default is asked for even if it is missing, so that it fails, and no other stands in.
        Where `defaults` has none, the present one stays. Returns those that will hold.
        """
        models, at_start = dict.fromkeys(defaults.values(), ()) | dict(models), not self._models
        for name, versions in sorted(models.items()):
            self.load(name, versions)
            self._models[name].at_start |= at_start
        self._dropped = {name for name, model in self._models.items() if model.wanted} - set(models)
        kept = {task: name for task, name in self._next_defaults.items() if name in models}
        self._next_defaults = kept | defaults
        return self._next_defaults

    def choose_defaults(self, name: str, defaults: Defaults) -> None:
        """Takes up only what concerns a model that is being loaded."""
        self._next_defaults = self._next_defaults | {
            task: each
            for task, each in defaults.items()
            if each == name or (self._next_defaults.get(task) == name and each in self._models)
        }

    def load(self, name: str, versions: tuple[str, ...]) -> int:
        model = self._model(name)
        model.wanted, model.versions = True, versions
        self._dropped.discard(name)
        model.asked += 1
        return model.asked

    def unload(self, name: str) -> int:
        model = self._model(name)
        model.wanted, model.serving, model.trial = False, [], None
        model.asked += 1
        self._answer(model, model.asked)
        return model.asked

    def models(self) -> tuple[list[ModelState], Defaults]:
        for model in self._models.values():
            self._notice_deaths(model)
        # A new default takes over once it has loaded or failed, so no request waits for it.
        self._defaults = {
            task: name if self._models[name].is_decided else self._defaults.get(task, name)
            for task, name in self._next_defaults.items()
        }
        for name in self._dropped - set(self._defaults.values()):
            self._dropped.remove(name)
            self.unload(name)
        return list(self._models.values()), self._defaults

    def snapshot(self, key: ModelKey) -> Snapshot | None:
        return self._snapshots.get(key)

    def propose(
        self,
        name: str,
        request: int,
        snapshots: list[Snapshot],
        trial: Trial | None = None,
        error: str | None = None,
    ) -> None:
        """`error` says why a version on trial is not among the snapshots."""
        if not (model := self._models[name]).awaits(request):
            return
        tasks = model.tasks if model.serving else snapshots[0].tasks
        # A record may be written by hand, and a trial must not take the others down with it.
        if trial and (cause := _odd_task(snapshots[-1:], tasks) or trial.objection(name, tasks)):
            log.error("%s: %s", name, cause)
            snapshots, trial, error = snapshots[:-1], None, cause
        if cause := _odd_task(snapshots, tasks):
            log.error("%s: %s", name, cause)
            self._answer(model, request, cause)
            return
        model.tasks = tasks
        model.candidate = Candidate(request, [each.key for each in snapshots], trial, error)
        self._snapshots = {each.key: each for each in snapshots} | self._snapshots

    def refuse(self, name: str, request: int, cause: str) -> None:
        """Ends a request for a model whose folder can't be read."""
        if (model := self._models[name]).awaits(request):
            self._answer(model, request, cause)

    def begin(self, name: str, checked: Candidate, worker: int) -> None:
        if candidate := self._current(name, checked):
            candidate.checking.add(worker)

    def report(self, name: str, checked: Candidate, worker: int, error: str | None) -> None:
        """To replace what is being served, all workers must pass. Otherwise one is enough."""
        model, request = self._models[name], checked.request
        if not (candidate := self._current(name, checked)):
            return
        candidate.checking.discard(worker)
        (candidate.failed if error else candidate.passed).add(worker)
        needed = self._worker_count if model.serving else 1
        if len(candidate.passed) >= needed:
            model.serving, model.since = candidate.keys, request
            model.trial = candidate.trial
            self._answer(model, request, candidate.error)
        elif self._worker_count - len(candidate.failed) < needed:
            self._fail(model, candidate, error)

    def _current(self, name: str, checked: Candidate) -> Candidate | None:
        """Finds the candidate of which a worker has a copy, unless another has replaced it."""
        ours = self._models[name].candidate
        return (
            ours if ours and (ours.request, ours.keys) == (checked.request, checked.keys) else None
        )

    def _notice_deaths(self, model: ModelState) -> None:
        """A model that kills workers is given up, at once if there is an older one to serve."""
        if not (candidate := model.candidate):
            return
        known = candidate.checking | candidate.passed | candidate.failed
        dead = {pid for pid in known if not Path(f"/proc/{pid}").exists()}
        candidate.deaths += len(candidate.checking & dead)
        for workers in (candidate.checking, candidate.passed, candidate.failed):
            workers -= dead
        if candidate.deaths > (0 if model.serving else self._worker_count):
            cause = "A worker stopped while it was checking the model"
            log.error("%s: %s", model.name, cause)
            self._fail(model, candidate, cause)

    def _fail(self, model: ModelState, candidate: Candidate, cause: str | None) -> None:
        if candidate.trial:  # a version on trial must not take the others down with it
            model.candidate = Candidate(candidate.request, candidate.keys[:-1], error=cause)
        else:
            self._answer(model, candidate.request, cause)

    def _model(self, name: str) -> ModelState:
        return self._models.setdefault(name, ModelState(name, len(self._models)))

    def _answer(self, model: ModelState, request: int, error: str | None = None) -> None:
        model.answered, model.error, model.candidate = request, error, None
        needed = {key for each in self._models.values() for key in each.keys}
        self._snapshots = {key: each for key, each in self._snapshots.items() if key in needed}


def _odd_task(snapshots: list[Snapshot], tasks: list[TaskName]) -> str | None:
    if odd := next((each for each in snapshots if set(each.tasks) != set(tasks)), None):
        return (
            f"Version {odd.key.version} is a model to {' and '.join(odd.tasks)}, not to "
            f"{' and '.join(tasks)}. Store it under another name"
        )
    return None
