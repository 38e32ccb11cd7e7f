"""A front end process."""

import gc
import socket

import uvicorn
import uvloop

from foveate import logs, processes
from foveate.api.app import create_app
from foveate.api.connection import timed_connection
from foveate.api.context import Context
from foveate.channel.rendezvous import Orders, Report
from foveate.heap import keep_freed_memory
from foveate.metrics import Metrics

_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's, so that it closes first


async def serve(orders: Orders) -> None:
    metrics = Metrics(orders.rendezvous.metrics)
    context = Context(orders.settings, orders.rendezvous, metrics, orders.seat)
    config = uvicorn.Config(
        create_app(context),
        http=timed_connection(orders.settings.request_timeout),
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    gc.freeze()  # a full collection would walk all that the imports made, mid-request
    async with context.connected():
        Report(ready="listening").send(orders.reports)
        await uvicorn.Server(config).serve([socket.socket(fileno=orders.listener)])


if __name__ == "__main__":
    orders = processes.receive_orders(Orders)
    logs.configure(orders.settings.log_format)
    keep_freed_memory()
    uvloop.run(serve(orders))
