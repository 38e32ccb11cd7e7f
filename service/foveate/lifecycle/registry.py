"""Which models the workers offer, and which worker a request should go to."""

import asyncio
import functools
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import cast

from foveate.channel.arena import Arena
from foveate.channel.link import Link
from foveate.channel.state import SharedState
from foveate.channel.status import ModelStatus
from foveate.channel.wait import WaitEstimator
from foveate.core.models import ModelKey
from foveate.errors import ModelFailed, NoDefaultModel, NotReady, UnknownModel, WrongTask
from foveate.lifecycle.leases import ResolvedModels, ServedModel
from foveate.repository.defaults import TASK_NAMES, Defaults, candidates
from foveate.repository.versions import name_and_version
from foveate.settings import Settings
from foveate.tasks import TASKS, TaskName

_FIRST_STATUS_SECONDS = 0.5
_STATES = ("failed", "loading", "ready")  # from worst to best


class ModelRegistry:
    def __init__(self, settings: Settings, state: SharedState, arena: Arena, number: int) -> None:
        self.links = [Link(address, arena, self._refresh) for address in state.worker_sockets]
        self.statuses: dict[str, ModelStatus] = {}
        """It has each model's best state on any worker."""
        self.defaults: Defaults = {}
        self._ready: dict[str, dict[str, list[ServedModel]]] = {}
        """The ready models go by name, and then by version with the default first."""
        self._offered: list[ServedModel] = []
        self._held: dict[tuple[int, ModelKey], ServedModel] = {}
        """The keys begin with a worker's process id. Some are no longer on offer, but in use."""
        self._state = state
        self._heard = asyncio.Event()

        @functools.cache  # a model's versions share a queue, which may have pictures in it
        def estimator(link: Link, model_number: int) -> WaitEstimator:
            queue = model_number * len(self.links) + self.links.index(link)
            return WaitEstimator(state.path("queues"), queue, number, settings.workers or 1)

        self._estimator = estimator

    async def wait_for_worker(self) -> None:
        """Waits briefly, so that a new front end refuses nothing while a worker is ready."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard.wait(), _FIRST_STATUS_SECONDS)

    def versions(self, name: str) -> list[str]:
        """Lists the model's versions that are being served, the default first."""
        return list(self._ready.get(name, ()))

    def check_ready(self) -> None:
        """Raises while a model of the start is loading, or a default can't answer."""
        self._check_worker()
        for name, status in self.statuses.items():
            if status.awaited and status.state == "loading":
                raise self._absence(name)
        for task, name in self.defaults.items():
            # An operator may unload any default but the service's main one.
            if name in self.statuses or task == self._main_task:
                self.find(None, task)

    def find(self, name: str | None, task: str | None, version: str = "") -> ServedModel:
        """Returns the model on the least busy worker that has it ready."""
        return _least_busy(self._offers(name or self._default(task), task, version, not name))

    def resolve(
        self, resolved: ResolvedModels, name: str | None, task: str | None, version: str
    ) -> ServedModel:
        """Works as `find`, but gives a canary its share and leases the model to `resolved`."""
        if (key := (name, task, version)) not in resolved.by_key:
            resolved.last, resolved.name = [], ""
            meant = name or self._default(task)
            if meant in self.statuses or not name:  # no label of a metric comes from a client
                resolved.name = meant
            offers = self._offers(meant, task, version or self._draw_canary(meant), not name)
            resolved.keep(key, [_least_busy(offers)])
        return resolved.recall(key)[0]

    def resolve_together(self, resolved: ResolvedModels, names: Sequence[str]) -> list[ServedModel]:
        """Leases each NAME or NAME:VERSION on one worker, or else the main default model."""
        if not names:
            return [self.resolve(resolved, None, self._main_task, "")]
        if (key := tuple(names)) not in resolved.by_key:
            resolved.last = []
            resolved.name = names[0] if len(names) == 1 and names[0] in self.statuses else ""
            by_link = [{each.link: each for each in self._offers_for(name)} for name in names]
            shared = [each for each in by_link[0].values() if all(each.link in m for m in by_link)]
            if not shared:
                raise NotReady("No one worker has all of these models ready.")
            link = _least_busy(shared).link
            resolved.keep(key, [offers[link] for offers in by_link])
        return resolved.recall(key)

    @property
    def _main_task(self) -> TaskName:
        tasks = {task for status in self.statuses.values() for task in status.tasks}
        return next((task for task in TASK_NAMES if task in {*tasks, *self.defaults}), "classify")

    def _default(self, task: str | None) -> str:
        task = cast(TaskName, task or self._main_task)
        if name := self.defaults.get(task):
            return name
        self._check_worker()
        if choices := candidates(task, {name: each.tasks for name, each in self.statuses.items()}):
            raise NoDefaultModel(
                f"There is no default {TASKS[task].noun}. Name one with `model`: "
                f"{', '.join(sorted(choices))}."
            )
        raise UnknownModel(f"{TASKS[task].advise_adding()}, and send the service SIGHUP.")

    def _draw_canary(self, name: str) -> str:
        trial = status.trial if (status := self.statuses.get(name)) else None
        drawn = trial and trial.kind == "canary" and 100 * random.random() < trial.percent
        return trial.version if trial and drawn else ""

    def _offers_for(self, spelt: str) -> list[ServedModel]:
        name, version = name_and_version(spelt, self.statuses)
        return self._offers(name, None, version or self._draw_canary(name), as_default=False)

    def _offers(
        self, name: str, task: str | None, version: str, as_default: bool
    ) -> list[ServedModel]:
        if not (versions := self._ready.get(name)):
            raise self._absence(name, as_default)
        if not (offers := versions.get(version or next(iter(versions)))):
            raise UnknownModel(
                f"The model {name} has no version {version[:100]!r} in service. "
                f"It has: {', '.join(versions)}."
            )
        if task and task not in (tasks := offers[0].signature.tasks):
            fault = ModelFailed if as_default else WrongTask
            raise fault(f"The model {name} is for /{tasks[0]}, not /{task}.")
        offers.append(offers.pop(0))  # so that equals take turns
        return offers

    def _absence(self, name: str, as_default: bool = False) -> Exception:
        if status := self.statuses.get(name):
            if status.state == "failed":
                return ModelFailed(f"The model {name} failed to load: {status.detail}")
            return NotReady(f"The model {name} is loading: {status.detail or 'waiting its turn'}.")
        self._check_worker()
        if as_default or name == self.defaults.get(self._main_task):
            return NotReady(f"The default model, {name}, is not loaded.")
        known = ", ".join(sorted(self.statuses)) or "none"
        return UnknownModel(f"There is no model {name[:100]!r}. The models are: {known}.")

    def _check_worker(self) -> None:
        if not any(link.status for link in self.links):
            raise NotReady("The worker is starting or being replaced.")

    def _refresh(self) -> None:
        self._heard.set()
        workers = [link.status for link in self.links if link.status]
        self.defaults = workers[0].defaults if workers else self.defaults
        # Workers switch a moment apart. Following the first keeps answers from going to and fro.
        statuses = [status for worker in workers for status in worker.models.values()]
        statuses.sort(key=lambda status: (_STATES.index(status.state), status.since))
        self.statuses = {status.name: status for status in statuses}
        before, self._offered = self._offered, [*chain(*map(self._take_up, self.links))]
        for model in before:
            model.leave()
        self._held = {place: model for place, model in self._held.items() if model.users}
        self._ready = {
            name: {each.key.version: self._offers_of(each.key) for each in status.versions}
            for name, status in self.statuses.items()
        }

    def _take_up(self, link: Link) -> Iterator[ServedModel]:
        if not (worker := link.status):
            return
        for status in worker.models.values():
            for version in status.versions:
                if (place := (worker.pid, version.key)) not in self._held:
                    queue = self._estimator(link, status.number)
                    self._held[place] = ServedModel(self._state, link, worker.pid, version, queue)
                self._held[place].enter()
                yield self._held[place]

    def _offers_of(self, key: ModelKey) -> list[ServedModel]:
        return [model for model in self._offered if model.key == key]


def _least_busy(offers: list[ServedModel]) -> ServedModel:
    return offers[0] if len(offers) == 1 else min(offers, key=lambda each: each.link.outstanding)
