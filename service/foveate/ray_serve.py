"""foveate on Ray Serve. Each replica is a front end with a worker of its own."""

import asyncio
from contextlib import AsyncExitStack

from ray import serve
from starlette.types import Receive, Scope, Send

from foveate.api.app import create_app
from foveate.backends import devices
from foveate.launch import pulling
from foveate.launch.embedded import supervised
from foveate.monitoring import logs
from foveate.serving.service import Service
from foveate.settings import Settings

# Ray's default of 5 would be the largest batch that a worker ever saw.
MAX_ONGOING_REQUESTS = 256


class _ToReplica:
    """Ray wants the ASGI app before there is a replica to build it."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await serve.get_replica_context().servable_object.routes(scope, receive, send)


class Replica:
    """A replica takes its settings from the FOVEATE_* variables."""

    async def __init__(self) -> None:  # type: ignore[misc]  # Ray awaits it
        self._running = AsyncExitStack()
        settings = Settings(workers=1)
        logs.configure(settings.log_format)
        await asyncio.to_thread(pulling.prepare_models, settings)
        supervision = supervised(settings, devices.resolve(settings.device), [], [])
        self._supervisor = await asyncio.to_thread(self._running.enter_context, supervision)
        service = Service(settings, self._supervisor.state, self._supervisor.metrics)
        await self._running.enter_async_context(service.connected())
        self.routes = create_app(service)

    def check_health(self) -> None:
        if self._supervisor.stopping.is_set():
            raise RuntimeError("The worker can't be kept alive")

    async def __del__(self) -> None:
        await self._running.aclose()


deployment = serve.deployment(name="foveate", max_ongoing_requests=MAX_ONGOING_REQUESTS)(
    serve.ingress(_ToReplica())(Replica)
)
app = deployment.bind()
