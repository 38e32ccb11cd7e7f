"""The worker process. Its main thread only watches the others and reports to the supervisor."""

import logging
import os
import queue
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from foveate import logs, processes
from foveate.backends.devices import open_backend
from foveate.channel.rendezvous import Orders, Report
from foveate.errors import SetupError, one_line
from foveate.metrics import Metrics
from foveate.worker.intake import Intake
from foveate.worker.lane import Lane
from foveate.worker.loader import Loader

_BEAT_SECONDS = 0.1
_BEATS_PER_MEMORY_READING = 20

log = logging.getLogger("foveate.worker")


def serve(orders: Orders) -> None:
    settings = orders.settings
    metrics = Metrics(orders.rendezvous.metrics)
    backend = open_backend(orders.device, settings)
    metrics.worker_info.labels(orders.device, backend.runtime, backend.decoder).set(1)
    intake = Intake(socket.socket(fileno=orders.listener), backend.batch_pixels)
    loader = Loader(backend, intake, settings, orders.rendezvous, metrics)
    lanes = [Lane(intake, backend, metrics, settings) for _ in range(backend.lanes)]

    failures: queue.SimpleQueue[Exception] = queue.SimpleQueue()

    def guarded(work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            failures.put(error)

    for work in (*(lane.serve for lane in lanes), loader.serve):
        threading.Thread(target=guarded, args=[work], daemon=True).start()

    summary = f"device {backend.device}, runtime {backend.runtime}, decoder {backend.decoder}"
    while True:
        if memory := backend.memory():
            metrics.gpu_memory_used.labels(orders.device).set(memory[0])
            metrics.gpu_memory_total.labels(orders.device).set(memory[1])
        for _ in range(_BEATS_PER_MEMORY_READING):
            with suppress(queue.Empty):
                raise failures.get(timeout=_BEAT_SECONDS)
            if any(lane.stuck for lane in lanes):
                raise TimeoutError("A batch has hung")
            Report(ready=summary if loader.ready else None).send(orders.reports)


def main() -> None:
    orders = processes.receive_orders(Orders)
    # A service manager signals every process, but we must outlast the front ends' drain.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logs.configure(orders.settings.log_format)
    try:
        serve(orders)
    except SetupError as error:
        Report(error=str(error), hopeless=True).send(orders.reports)
    except Exception as error:
        log.exception("The worker for %s failed", orders.device)
        Report(error=one_line(error)).send(orders.reports)
    os._exit(1)  # a broken CUDA context can hang an orderly exit


if __name__ == "__main__":
    main()
