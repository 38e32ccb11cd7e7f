"""Which models the workers offer, and which worker a request should go to."""

import asyncio
import functools
import json
from contextlib import suppress

from foveate.api.backlog import Backlog
from foveate.backends.base import HARDWARE_DECODER
from foveate.channel.arena import Arena
from foveate.channel.link import Link
from foveate.channel.messages import ModelStatus
from foveate.channel.rendezvous import Rendezvous
from foveate.errors import ModelFailed, NotReady, UnknownModel, WrongTask
from foveate.repository.manifest import Task
from foveate.settings import Settings
from foveate.startup import DEFAULT_STYLE

_FIRST_STATUS_SECONDS = 0.5


class Served:
    """A model that is ready on one worker."""

    def __init__(self, link: Link, status: ModelStatus, backlog: Backlog) -> None:
        assert link.status and status.input and status.task
        self.link, self.backlog = link, backlog
        self.name, self.id, self.task = status.name, status.id, status.task
        self.input, self.labels = status.input, status.labels
        self.takes_jpeg = link.status.decoder == HARDWARE_DECODER
        self.prediction_starts = [
            f'{{"index":{index},"label":{json.dumps(label)},"score":'
            for index, label in enumerate(self.labels)
        ]


class Directory:
    def __init__(self, settings: Settings, rendezvous: Rendezvous, arena: Arena, seat: int) -> None:
        self.links = [Link(path, arena, self._refresh) for path in rendezvous.worker_sockets]
        self.statuses: dict[str, ModelStatus] = {}
        """Each model's best state on any worker."""
        self._default_classifier = settings.default_model
        self._ready: dict[str, list[Served]] = {}
        self._heard = asyncio.Event()
        # Opened once: a model that is loaded again may still have pictures in flight.
        self._backlog = functools.cache(
            lambda worker, name: Backlog(
                rendezvous.backlogs[worker] / name, seat, settings.workers or 1
            )
        )

    async def wait_for_worker(self) -> None:
        """Briefly, so that a new front end does not refuse requests while a worker is ready."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard.wait(), _FIRST_STATUS_SECONDS)

    def default(self, task: Task) -> str | None:
        if task == "classify":
            return self._default_classifier
        styles = sorted(name for name, status in self.statuses.items() if status.task == task)
        return DEFAULT_STYLE if DEFAULT_STYLE in styles else next(iter(styles), None)

    def pick(self, name: str | None, task: Task | None) -> Served:
        """The least busy worker that has the model ready."""
        name = name or self.default(task or "classify")
        if not (offers := self._ready.get(name or "")):
            raise self._absence(name)
        if task and offers[0].task != task:
            raise WrongTask(f"The model {name} is for /{offers[0].task}, not /{task}.")
        if len(offers) == 1:
            return offers[0]
        offers.append(offers.pop(0))  # so that equals take turns
        return min(offers, key=lambda served: served.link.outstanding)

    def _absence(self, name: str | None) -> Exception:
        if status := self.statuses.get(name or ""):
            if status.state == "failed":
                return ModelFailed(f"The model {name} failed to load: {status.detail}")
            return NotReady(f"The model {name} is loading: {status.detail or 'waiting its turn'}.")
        if not any(link.status for link in self.links):
            return NotReady("The worker is starting or being replaced.")
        if name is None:
            return UnknownModel(
                f"There is no style yet. Run `foveate add {DEFAULT_STYLE}` and restart the service."
            )
        if name == self._default_classifier:
            return NotReady(f"The default classifier, {name}, is not loaded.")
        known = ", ".join(sorted(self.statuses)) or "none"
        return UnknownModel(f"There is no model {name[:100]!r}. The models are: {known}.")

    def _refresh(self) -> None:
        known = {served.id: served for offers in self._ready.values() for served in offers}
        self._heard.set()
        self._ready, self.statuses = {}, {}
        for worker, link in enumerate(self.links):
            for name, status in link.status.models.items() if link.status else ():
                if status.state == "ready":
                    backlog = self._backlog(worker, name)
                    served = known.get(status.id) or Served(link, status, backlog)
                    self._ready.setdefault(name, []).append(served)
                if status.state == "ready" or name not in self.statuses:
                    self.statuses[name] = status
