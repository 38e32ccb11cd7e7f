"""Starts the front ends and the workers, replaces those that die or hang, and drains them."""

import logging
import os
import selectors
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Self

from foveate import processes
from foveate.channel.state import SharedState
from foveate.channel.supervision import ChildConfig, Report
from foveate.errors import SetupError
from foveate.metrics import Metrics
from foveate.settings import Settings

_MAX_EARLY_DEATHS = 3
_TICK_SECONDS = 0.1
_DRAIN_GRACE_SECONDS = 5

log = logging.getLogger(__name__)


class Child:
    """A place that one process after another fills. Its socket outlasts them all."""

    def __init__(self, listener: socket.socket, number: int, device: str = "") -> None:
        self.listener = listener
        self.device = device
        self.number = number
        self.title = f"The worker for {device}" if device else "A front end"
        self.early_deaths = 0
        self.was_ever_ready = False

    def start(self, settings: Settings, state: SharedState) -> None:
        self.reports, writing = os.pipe()
        config = ChildConfig(
            settings=settings,
            state=state,
            listener=self.listener.fileno(),
            reports=writing,
            device=self.device,
            number=self.number,
        )
        module = "foveate.worker" if self.device else "foveate.api"
        self.process = processes.spawn(
            module, config, [config.listener, writing, *state.fds.values()]
        )
        os.close(writing)
        self.ready: str | None = None
        self.last = Report()
        self.heard = time.monotonic()
        self._unread = b""

    def listen(self) -> bool:
        """Reads its reports. False means that it has exited."""
        data = os.read(self.reports, 1 << 16)
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            self.last = Report.model_validate_json(line)
            self.ready = self.ready or self.last.ready
        self.was_ever_ready |= bool(self.ready)
        self.heard = time.monotonic()
        return bool(data)

    def kill(self) -> int:
        self.process.kill()
        os.close(self.reports)
        return self.process.wait()


class Supervisor:
    """Children die with the thread that enters this, so that thread must also `watch`."""

    def __init__(
        self, settings: Settings, devices: Sequence[str], listeners: Sequence[socket.socket]
    ) -> None:
        self.stopping = threading.Event()
        self._settings = settings
        self._devices = devices
        self._front_ends = [Child(listener, number) for number, listener in enumerate(listeners)]
        self._workers: list[Child] = []
        self._selector = selectors.DefaultSelector()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            children = len(self._front_ends) + len(self._devices)
            self.state = stack.enter_context(SharedState.create(len(self._devices), children + 1))
            self.rendezvous = self.state  # the name that programs know from `embedded`
            self.metrics = Metrics(self.state.path("metrics"), children)
            for device, address in zip(self._devices, self.state.worker_sockets, strict=True):
                listener = socket.create_server(address, family=socket.AF_UNIX, backlog=1024)
                number = len(self._front_ends) + len(self._workers)
                self._workers.append(Child(stack.enter_context(listener), number, device))
            stack.callback(self._stop)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def watch(self, on_ready: Callable[[str], None]) -> None:
        """Runs until `stopping` is set. Raises SetupError if a child can't be kept alive."""
        children = [*self._workers, *self._front_ends]
        for child in children:
            self._start(child)
        announced = False
        while not self.stopping.is_set():
            for key, _ in self._selector.select(_TICK_SECONDS):
                if not key.data.listen() and not self.stopping.is_set():
                    self._replace(key.data)
            for worker in self._workers:
                # Only once it is ready: a first build may take many minutes.
                if worker.ready and time.monotonic() - worker.heard > self._settings.hang_timeout:
                    worker.last = Report(error="It has stopped answering")
                    self._replace(worker)
            if not announced and all(child.ready for child in children):
                announced = True
                on_ready("; ".join(str(worker.ready) for worker in self._workers))

    def _start(self, child: Child) -> None:
        child.start(self._settings, self.state)
        self._selector.register(child.reports, selectors.EVENT_READ, child)

    def _replace(self, child: Child) -> None:
        self._selector.unregister(child.reports)
        fate = f"{child.title} {processes.describe_exit(child.kill())}"
        self.metrics.forget(child.number)
        if child.last.hopeless and not child.was_ever_ready:
            raise SetupError(child.last.error)
        cause = f"{fate}: {child.last.error}" if child.last.error else fate
        child.early_deaths = 0 if child.ready else child.early_deaths + 1
        if child.early_deaths == _MAX_EARLY_DEATHS:
            raise SetupError(f"{cause}. That makes {_MAX_EARLY_DEATHS} in a row before ready.")
        log.error("%s. Starting another", cause)
        if child.device:
            self.metrics.worker_restarts.inc()
        self._start(child)

    def _stop(self) -> None:
        """Front ends finish their requests first, while the workers still run."""
        running: list[Child] = [key.data for key in self._selector.get_map().values()]
        draining = [child for child in running if not child.device and child.ready]
        for child in self._front_ends:
            child.listener.close()
        for child in draining:
            child.process.terminate()
        deadline = time.monotonic() + self._settings.request_timeout + _DRAIN_GRACE_SECONDS
        for child in draining:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(deadline - time.monotonic())
        for child in running:
            child.kill()
        self._selector.close()
