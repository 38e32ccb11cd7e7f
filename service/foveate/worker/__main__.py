"""The worker process. Its main thread only watches the others and reports to the supervisor."""

import logging
import os
import queue
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from foveate.backends.base import usual_decoder
from foveate.backends.devices import open_backend
from foveate.channel.messages import Queue
from foveate.channel.supervision import ChildConfig, Report
from foveate.errors import SetupError, one_line
from foveate.lifecycle.loader import Loader
from foveate.monitoring import logs
from foveate.monitoring.metrics import Metrics
from foveate.system import processes
from foveate.worker.intake import Intake
from foveate.worker.peers import Peers
from foveate.worker.publisher import StatusPublisher
from foveate.worker.runner import Runner
from foveate.worker.shadows import Shadows

_OTHER_RUNNERS = [Queue.PROGRESSIVE, Queue.PROGRESSIVE, Queue.SLOW, Queue.SLOW, Queue.ANY_SIZE]
_BEAT_SECONDS = 0.1
_BEATS_PER_MEMORY_READING = 20

log = logging.getLogger("foveate.worker")


def serve(child: ChildConfig, metrics: Metrics) -> None:
    settings = child.settings
    backend = open_backend(child.device, settings)
    peers = Peers(socket.socket(fileno=child.listener), backend.pin)
    intake = Intake(peers, backend.batch_pixels, backend.max_gap)
    loader = Loader(
        backend, intake.models, StatusPublisher(peers, metrics).publish, settings, child.state
    )
    queues = [Queue.QUICK] * backend.threads + _OTHER_RUNNERS
    shadows = Shadows(intake, metrics)
    runners = [Runner(each, intake, backend, shadows, metrics, settings) for each in queues]

    failures: queue.SimpleQueue[Exception] = queue.SimpleQueue()

    def guarded(work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            failures.put(error)

    for work in (*(runner.serve for runner in runners), shadows.serve, loader.serve):
        threading.Thread(target=guarded, args=[work], daemon=True).start()

    decoder = usual_decoder(backend.stage.decoders)
    metrics.worker_info(child.device, backend.runtime, decoder).set(1)
    summary = f"device {backend.device}, runtime {backend.runtime}, decoder {decoder}"
    while True:
        if memory := backend.memory():
            metrics.gpu_memory_used(child.device).set(memory[0])
            metrics.gpu_memory_total(child.device).set(memory[1])
        for _ in range(_BEATS_PER_MEMORY_READING):
            with suppress(queue.Empty):
                raise failures.get(timeout=_BEAT_SECONDS)
            if any(runner.stuck for runner in runners):
                raise TimeoutError("A batch has hung")
            Report(ready=summary if loader.ready else None).send(child.reports)


def main() -> None:
    child = processes.read_config(ChildConfig)
    # A service manager signals every process, but we must outlast the front ends' drain.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logs.configure(child.settings.log_format)
    metrics = Metrics(child.state.path("metrics"), child.number)
    with logs.never_blocking(metrics.log_lines_dropped.inc):
        try:
            serve(child, metrics)
        except SetupError as error:
            Report(error=str(error), hopeless=True).send(child.reports)
        except Exception as error:
            log.exception("The worker for %s failed", child.device)
            Report(error=one_line(error)).send(child.reports)
    os._exit(1)  # a broken CUDA context can hang an orderly exit


if __name__ == "__main__":
    main()
