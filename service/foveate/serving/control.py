"""Lists, loads and unloads the models of the models folder, at a client's request."""

import asyncio
from collections.abc import Iterator

from foveate.channel.state import SharedState
from foveate.channel.status import ModelStatus, Receipt
from foveate.errors import Forbidden, ModelError, NotReady, RequestError, UnknownModel
from foveate.lifecycle.registry import ModelRegistry
from foveate.lifecycle.rollouts import Rollouts
from foveate.repository.store import Store
from foveate.repository.versions import FIRST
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
        """Lists every version of every model, in the words of the Open Inference Protocol."""
        entries = [entry for name in self._names() for entry in self._entries(name)]
        return [entry for entry in entries if entry["state"] == "READY" or not only_ready]

    async def load(self, name: str) -> None:
        """Returns once the versions in use are served."""
        self.check_allowed(name)
        request = await asyncio.to_thread(self._ask_for, name)
        for answer in await self._answers(name, request):
            if answer.error:
                raise LoadFailed(f"The model {name} failed to load: {answer.error}")

    async def unload(self, name: str) -> None:
        self.check_allowed(name)
        await self._answers(name, await asyncio.to_thread(self._state.ask, Rollouts.unload, name))

    def check_allowed(self, name: str) -> None:
        if not self._settings.model_control:
            raise Forbidden(
                "Loading and unloading are off. Start the service with --model-control."
            )
        if name not in (names := self._names()):
            known = ", ".join(names)
            raise UnknownModel(f"There is no model {name[:100]!r}. The models are: {known}.")

    def _ask_for(self, name: str) -> int:
        store, present = Store(self._settings.models), self._registry.defaults
        try:
            defaults = store.defaults(self._settings.default_model, present=present)
        except ModelError as error:
            raise LoadFailed(f"The model {name} was not loaded: {error}") from None
        request = self._state.ask(Rollouts.load, name, ())
        self._state.ask(Rollouts.choose_defaults, name, defaults)
        return request

    def _names(self) -> list[str]:
        return sorted({*Store(self._settings.models).names(), *self._registry.statuses})

    def _entries(self, name: str) -> Iterator[dict[str, str]]:
        unloaded = ModelStatus(name=name, state="failed", detail="unloaded")
        status = self._registry.statuses.get(name, unloaded)
        served = self._registry.versions(name)
        stored = Store(self._settings.models).versions(name)
        for version in sorted({*stored, *served}, key=int) or [FIRST]:
            of = unloaded if served and version not in served else status
            state, reason = _STATES[of.state], of.detail or ""
            yield {"name": name, "version": version, "state": state, "reason": reason}

    async def _answers(self, name: str, request: int) -> list[Receipt]:
        """Waits until every worker has answered that request or a later one."""
        links = self._registry.links
        for _ in range(int(self._settings.request_timeout / _POLL_SECONDS)):
            latest = [link.status.receipts.get(name) for link in links if link.status]
            answers = [answer for answer in latest if answer and answer.request >= request]
            if len(answers) == len(links):
                return answers
            await asyncio.sleep(_POLL_SECONDS)
        raise NotReady(
            f"The change to {name} is still under way. The index will show when it is done."
        )
