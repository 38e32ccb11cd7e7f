"""Which models the workers offer, and which worker a request should go to."""

import asyncio
import functools
from contextlib import suppress

from foveate.channel.arena import Arena
from foveate.channel.link import Link
from foveate.channel.messages import ModelKey, ModelStatus
from foveate.channel.state import SharedState
from foveate.errors import ModelFailed, NotReady, UnknownModel, WrongTask
from foveate.repository.store import Store
from foveate.serving.wait import WaitEstimator
from foveate.settings import Settings
from foveate.tasks import TASKS

_FIRST_STATUS_SECONDS = 0.5


class ServedModel:
    """A model that is ready on one worker."""

    def __init__(self, link: Link, status: ModelStatus, estimator: WaitEstimator) -> None:
        assert status.key and status.input and status.task
        self.link, self.estimator = link, estimator
        self.key, self.id = status.key, status.key.id
        self.name, self.version = status.key.name, status.key.version
        self.task = TASKS[status.task](status.input, status.output, status.labels)
        self.decoders = status.decoders


class ModelRegistry:
    def __init__(self, settings: Settings, state: SharedState, arena: Arena, number: int) -> None:
        self.links = [Link(address, arena, self._refresh) for address in state.worker_sockets]
        self.statuses: dict[str, ModelStatus] = {}
        """Each model's best state on any worker."""
        self._main = settings.default_model
        self._main_task = Store(settings.models).task_of(self._main or "") or "classify"
        self._ready: dict[str, list[ServedModel]] = {}
        self._heard = asyncio.Event()
        # Opened once: a model that is loaded again may still have pictures in flight.
        self._estimator = functools.cache(
            lambda worker, name: WaitEstimator(
                state.path("queues"),
                state.queue_number(worker, name),
                number,
                settings.workers or 1,
            )
        )

    async def wait_for_worker(self) -> None:
        """Briefly, so that a new front end does not refuse requests while a worker is ready."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard.wait(), _FIRST_STATUS_SECONDS)

    def default(self, task: str | None) -> str | None:
        """The model for a request that names none. With no task, the service's main one."""
        if task is None or task == self._main_task:
            return self._main
        names = sorted(name for name, status in self.statuses.items() if status.task == task)
        usual = TASKS[task].usual_model
        return usual if usual in names else next(iter(names), None)

    def versions(self, name: str) -> list[str]:
        """The model's versions that are being served, the default first."""
        return [offer.version for offer in self._ready.get(name, [])[:1]]

    def pick(self, name: str | None, task: str | None, version: str = "") -> ServedModel:
        """The model on the least busy worker that has it ready."""
        name = name or self.default(task)
        if not (offers := self._ready.get(name or "")):
            raise self._absence(name, task or self._main_task)
        if task and offers[0].task.name != task:
            raise WrongTask(f"The model {name} is for /{offers[0].task.name}, not /{task}.")
        if version and version != offers[0].version:
            raise UnknownModel(f"The model {name} has no version {version[:100]!r} in service.")
        if len(offers) == 1:
            return offers[0]
        offers.append(offers.pop(0))  # so that equals take turns
        return min(offers, key=lambda model: model.link.outstanding)

    def _absence(self, name: str | None, task: str) -> Exception:
        if status := self.statuses.get(name or ""):
            if status.state == "failed":
                return ModelFailed(f"The model {name} failed to load: {status.detail}")
            return NotReady(f"The model {name} is loading: {status.detail or 'waiting its turn'}.")
        if not any(link.status for link in self.links):
            return NotReady("The worker is starting or being replaced.")
        if name is None:
            return UnknownModel(f"{TASKS[task].advise_adding()} and restart the service.")
        if name == self._main:
            return NotReady(f"The default {TASKS[self._main_task].noun}, {name}, is not loaded.")
        known = ", ".join(sorted(self.statuses)) or "none"
        return UnknownModel(f"There is no model {name[:100]!r}. The models are: {known}.")

    def _refresh(self) -> None:
        known: dict[tuple[Link, ModelKey | None], ServedModel] = {
            (model.link, model.key): model for offers in self._ready.values() for model in offers
        }
        self._heard.set()
        self._ready, self.statuses = {}, {}
        for worker, link in enumerate(self.links):
            for name, status in link.status.models.items() if link.status else ():
                if status.state == "ready":
                    model = known.get((link, status.key))
                    model = model or ServedModel(link, status, self._estimator(worker, name))
                    self._ready.setdefault(name, []).append(model)
                if status.state == "ready" or name not in self.statuses:
                    self.statuses[name] = status
