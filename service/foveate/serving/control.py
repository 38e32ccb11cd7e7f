"""Lists, loads and unloads the models of the models folder, at a client's request."""

import asyncio
from collections.abc import Callable

from foveate.channel.messages import ModelStatus
from foveate.channel.state import SharedState
from foveate.errors import Forbidden, NotReady, RequestError, UnknownModel
from foveate.repository.store import Store
from foveate.serving.registry import ModelRegistry
from foveate.settings import Settings

_STATES = {"ready": "READY", "loading": "LOADING", "failed": "UNAVAILABLE"}
_POLL_SECONDS = 0.05


class LoadFailed(RequestError):
    code = "load_failed"


class ModelControl:
    def __init__(self, settings: Settings, state: SharedState, registry: ModelRegistry) -> None:
        self._settings = settings
        self._state = state
        self._registry = registry

    def index(self, only_ready: bool) -> list[dict[str, str]]:
        """Every model, loaded or not, in the words of the Open Inference Protocol."""
        entries = []
        for name in self._names():
            unloaded = ModelStatus(name=name, state="failed", detail="unloaded")
            status = self._registry.statuses.get(name, unloaded)
            if status.state == "ready" or not only_ready:
                state, reason = _STATES[status.state], status.detail or ""
                entries.append({"name": name, "version": "1", "state": state, "reason": reason})
        return entries

    async def load(self, name: str) -> None:
        self.check_allowed(name)
        token = self._state.want(name)
        loaded = await self._settled(name, lambda status: status and status.request == token)
        if cause := next((status.detail for status in loaded if status and status.detail), None):
            raise LoadFailed(f"The model {name} failed to load: {cause}")

    async def unload(self, name: str) -> None:
        self.check_allowed(name)
        self._state.unwant(name)
        await self._settled(name, lambda status: status is None)

    def check_allowed(self, name: str) -> None:
        if not self._settings.model_control:
            raise Forbidden(
                "Loading and unloading are off. Start the service with --model-control."
            )
        if name not in (names := self._names()):
            known = ", ".join(names)
            raise UnknownModel(f"There is no model {name[:100]!r}. The models are: {known}.")

    def _names(self) -> list[str]:
        return sorted({*Store(self._settings.models).names(), *self._registry.statuses})

    async def _settled(
        self, name: str, done: Callable[[ModelStatus | None], object]
    ) -> list[ModelStatus | None]:
        """The model's status on each worker, once `done` holds for them all."""
        for _ in range(int(self._settings.request_timeout / _POLL_SECONDS)):
            workers = [link.status for link in self._registry.links]
            statuses = [worker.models.get(name) for worker in workers if worker]
            if all(workers) and all(map(done, statuses)):
                return statuses
            await asyncio.sleep(_POLL_SECONDS)
        raise NotReady(
            f"The change to {name} is still under way. The index will show when it is done."
        )
