"""What the routes of one front end share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from foveate.api.admission import Admission
from foveate.api.directory import Directory
from foveate.api.pipeline import Pipeline
from foveate.channel.arena import Arena
from foveate.channel.rendezvous import Rendezvous
from foveate.images.records import MAX_PIXELS
from foveate.metrics import Metrics
from foveate.settings import MIB, Settings

SCOPE_KEY = "foveate.context"


class Context:
    def __init__(
        self, settings: Settings, rendezvous: Rendezvous, metrics: Metrics, seat: int = 0
    ) -> None:
        self.settings = settings
        self.rendezvous = rendezvous
        self.metrics = metrics
        largest_job = 3 * (MAX_PIXELS + settings.max_side**2) + MIB
        arena = Arena(max(settings.share(settings.queue_mib) * MIB, largest_job))
        self.directory = Directory(settings, rendezvous, arena, seat)
        self.admission = Admission(settings)
        self.pipeline = Pipeline(settings, rendezvous, arena, self.metrics)

    @staticmethod
    def of(request: Request) -> "Context":
        context: Context = request.scope[SCOPE_KEY]
        return context

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(link.keep_connected()) for link in self.directory.links]
        try:
            await self.directory.wait_for_worker()
            yield
        finally:
            for task in tasks:
                task.cancel()
