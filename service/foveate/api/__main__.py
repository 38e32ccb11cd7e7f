"""A front end process."""

import asyncio
import socket

import uvicorn
import uvloop

from foveate.api import tls
from foveate.api.accepting import Acceptor
from foveate.api.app import create_app
from foveate.channel.supervision import ChildConfig, keep_reporting
from foveate.monitoring import logs
from foveate.monitoring.metrics import Metrics
from foveate.serving.service import Service
from foveate.system import garbage, processes
from foveate.system.heap import keep_freed_memory

_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's, so that it closes first


class _Server(uvicorn.Server):
    """uvicorn takes the signal to stop, and ends the process, so all else drains within it."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._tracer = service.request_log.tracer
        self.grpc = None
        if service.settings.grpc_port is not None:
            from foveate.api.grpc.server import GrpcServer  # it needs an extra

            self.grpc = GrpcServer(service)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(super().shutdown(sockets), *([self.grpc.drain()] if self.grpc else []))
        if self._tracer:
            self._tracer.close()


async def serve(child: ChildConfig) -> None:
    metrics = Metrics(child.state.path("metrics"), child.number)
    service = Service(child.settings, child.state, metrics, child.number)
    listener = socket.socket(fileno=child.listener)
    config = uvicorn.Config(
        create_app(service),
        http=Acceptor(listener, service.admission, tls.load(child.settings)),  # type: ignore[arg-type]
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    server = _Server(config, service)
    collector = asyncio.create_task(garbage.collect_now_and_then())
    async with service.connected():
        if server.grpc:
            await server.grpc.start()
        heartbeat = asyncio.create_task(keep_reporting(child.reports))
        await server.serve([listener])
        heartbeat.cancel()
    collector.cancel()


if __name__ == "__main__":
    child = processes.read_config(ChildConfig)
    logs.configure(child.settings.log_format)
    keep_freed_memory()
    uvloop.run(serve(child))
