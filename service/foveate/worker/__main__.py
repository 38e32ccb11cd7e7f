"""The worker process: a shell that joins the loop to the front ends' sockets."""

import gc
import logging
import os
import queue
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from foveate.backends.base import usual_decoder
from foveate.backends.devices import open_backend, take_over
from foveate.channel.supervision import ChildConfig, Report
from foveate.core.loop import Loop
from foveate.core.models import LoadedModel
from foveate.errors import SetupError, one_line
from foveate.lifecycle.loader import Loader
from foveate.monitoring import logs
from foveate.monitoring.metrics import Metrics
from foveate.system import processes
from foveate.worker.peers import Peers
from foveate.worker.publisher import StatusPublisher
from foveate.worker.recorder import Recorder

_OBJECTS_PER_COLLECTION = 50_000  # at the usual 700, each batch of jobs would set one off
_BEAT_SECONDS = 0.1
_BEATS_PER_MEMORY_READING = 20

log = logging.getLogger("foveate.worker")


def answer_jobs(loop: Loop, peers: Peers, recorder: Recorder) -> None:
    while True:
        loop.wait(peers.fileno())
        if finished := loop.step(peers.receive()):
            recorder.finished(finished)
            peers.reply(finished)


def serve(child: ChildConfig, metrics: Metrics) -> None:
    """Starts the worker's threads, and then only watches them and reports to the supervisor."""
    failures: queue.SimpleQueue[Exception] = queue.SimpleQueue()

    def start(work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                failures.put(error)

        threading.Thread(target=guarded, daemon=True).start()

    settings = child.settings
    take_over(child.device)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    backend = open_backend(child.device, settings)
    models: dict[int, LoadedModel] = {}
    peers = Peers(socket.socket(fileno=child.listener), backend.pin)
    loader = Loader(backend, models, StatusPublisher(peers, metrics).publish, settings, child.state)
    start(peers.keep_accepting)
    start(loader.serve)
    recorder = Recorder(metrics)
    loop = Loop(backend, models, settings, recorder)  # this waits for the decoders to open
    start(lambda: answer_jobs(loop, peers, recorder))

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
            if loop.is_stuck:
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
