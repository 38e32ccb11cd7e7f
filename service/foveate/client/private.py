"""A service that belongs to one program, and ends with it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from foveate.backends import devices
from foveate.client.blocking import Client
from foveate.errors import ModelError, SetupError
from foveate.launch import pulling, startup
from foveate.launch.embedded import supervised
from foveate.repository.store import Store
from foveate.settings import Settings
from foveate.system import ports

# One user's own pictures: no keys, no hurry, and one client can't keep more front ends busy.
_PRIVATE: dict[str, Any] = {"api_keys": [], "request_timeout": 600, "workers": 1}
# The variables that place a shared service must not place this one.
_LOCAL: dict[str, Any] = {"host": "127.0.0.1", "port": 0, "grpc_port": None, "root_path": ""}
_PLAIN: dict[str, Any] = {"tls_cert": None, "tls_key": None}
_POLL_SECONDS = 0.05


class _PrivateClient(Client):
    """This client starts its own service, and stops that when it is closed."""

    def __init__(self, settings: Settings, models: Sequence[str]) -> None:
        with ExitStack() as stack:
            url = stack.enter_context(_private_service(settings, models))
            super().__init__(url, api_key=next(iter(settings.api_keys), ""))
            self._owned.push(stack.pop_all())


def start(*names: str, **settings: Any) -> Client:
    """Starts a service on a free port of this machine. Closing the client stops it.

    It loads the models that are named, or else all of them, and returns when they have loaded.
    `settings` are those of `foveate serve`, such as `models="./models"` or `device="cpu"`.
    """
    chosen = _private_settings(**settings)
    store = Store(chosen.models)
    if names:
        pulling.pull_listed(chosen)
    else:
        pulling.prepare_models(chosen)
    for name in filter(None, [*names, settings.get("default_model")]):
        store.check_holds(name)
    with ExitStack() as stack:
        client = stack.enter_context(_PrivateClient(chosen, names))
        while not (listed := client.models()) or "loading" in (each.state for each in listed):
            time.sleep(_POLL_SECONDS)
        for model in listed:
            if model.state == "failed" and model.name in names:
                raise ModelError(f"The model {model.name} failed to load: {model.detail}")
        stack.pop_all()
    return client


def _private_settings(**given: Any) -> Settings:
    if any(map(given.get, _PLAIN)):
        raise SetupError("A private service has no TLS. Use `foveate serve` for that.")
    return Settings(**_PRIVATE | _LOCAL | _PLAIN | given)


@contextmanager
def _private_service(settings: Settings, models: Sequence[str]) -> Iterator[str]:
    """Gives the URL once a model is ready."""
    chosen = devices.resolve(settings.device)
    listeners = startup.listen(settings.host, settings.port, settings.workers or 1)
    with ExitStack() as stack:
        for listener in listeners:
            stack.enter_context(listener)
        stack.enter_context(supervised(settings, chosen, listeners, list(models)))
        yield f"http://{ports.address(settings.host, listeners[0].getsockname()[1])}"
