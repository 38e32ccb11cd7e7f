"""The one object behind every transport of a front end."""

import asyncio
import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from foveate.channel.arena import Arena
from foveate.channel.state import SharedState
from foveate.errors import Unauthorized
from foveate.images.records import MAX_PIXELS
from foveate.lifecycle.registry import ModelRegistry
from foveate.monitoring import logs
from foveate.monitoring.metrics import Metrics
from foveate.serving.admission import Admission
from foveate.serving.control import ModelControl
from foveate.serving.decoding import FrontEndDecoder
from foveate.serving.pipeline import Pipeline
from foveate.serving.request_log import RequestLog
from foveate.settings import MIB, Settings


class Service:
    def __init__(
        self, settings: Settings, state: SharedState, metrics: Metrics, number: int = 0
    ) -> None:
        self.settings = settings
        self.metrics = metrics
        largest_job = max(3 * MAX_PIXELS, settings.max_body_bytes) + MIB
        arena = Arena(max(settings.share(settings.queue_mib) * MIB, largest_job))
        self.registry = ModelRegistry(settings, state, arena, number)
        self.control = ModelControl(settings, state, self.registry)
        self.admission = Admission(settings)
        self.decoder = FrontEndDecoder(settings, state.path("huge-picture-lock"))
        self.pipeline = Pipeline(settings, arena, self.decoder, metrics)
        self.request_log = RequestLog(metrics, settings.access_log)
        if tracer := self.request_log.tracer:
            self.pipeline.on_stages = tracer.add_stages
        self._keys = [key.encode() for key in settings.api_keys]

    def accepts(self, authorization: bytes) -> bool:
        """Says whether the service is open, or the header holds one of its keys."""
        scheme, _, token = authorization.partition(b" ")
        matches = sum(hmac.compare_digest(token.strip(), key) for key in self._keys)
        return not self._keys or (scheme.lower() == b"bearer" and matches > 0)

    def check_key(self, authorization: bytes) -> None:
        if not self._keys or self.accepts(authorization):
            return
        if authorization.partition(b" ")[0].lower() == b"bearer":
            raise Unauthorized("The API key is wrong.")
        raise Unauthorized("Send an API key in the header `Authorization: Bearer KEY`.")

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(link.keep_connected()) for link in self.registry.links]
        try:
            await self.registry.wait_for_worker()
            with logs.never_blocking(self.metrics.log_lines_dropped.inc):
                yield
        finally:
            for task in tasks:
                task.cancel()
            for link in self.registry.links:  # while the shared state is still open
                await link.close()
