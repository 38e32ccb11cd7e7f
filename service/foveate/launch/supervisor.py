"""Starts the front ends and the workers, replaces those that die or hang, and drains them."""

import logging
import math
import os
import selectors
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Self

from foveate.channel.state import SharedState
from foveate.channel.supervision import ChildConfig, Report
from foveate.errors import SetupError
from foveate.lifecycle.rollouts import Rollouts
from foveate.monitoring import logs
from foveate.monitoring.metrics import Metrics
from foveate.settings import Settings
from foveate.system import processes

_MAX_EARLY_DEATHS = 3
_STEADY_SECONDS = 30
"""A child that has served this long is replaced at once."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 8
_FRONT_END_START_SECONDS = 120
_TICK_SECONDS = 0.1
_DRAIN_GRACE_SECONDS = 5

log = logging.getLogger(__name__)


class Child:
    """Runs one front end or worker, and then its replacements. They all share one socket."""

    def __init__(
        self, listener: socket.socket, number: int, device: str = "", files: Sequence[int] = ()
    ) -> None:
        self.listener = listener
        self._files = files
        self.device = device
        self.number = number
        self.title = f"The worker for {device}" if device else "A front end"
        self.quick_deaths = 0
        self.start_due: float | None = 0
        """The next process starts at this time. It is None while one runs."""
        self.ready: str | None = None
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
            module, config, [config.listener, writing, *state.fds.values(), *self._files]
        )
        os.close(writing)
        self.ready = self.start_due = None
        self.last = Report()
        self.heard = self.started = time.monotonic()
        self._unread = b""

    def listen(self) -> bool:
        """Reads the process's reports. Returns False if it has exited."""
        data = os.read(self.reports, 1 << 16)
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            self.last = Report.model_validate_json(line)
            self.ready = self.ready or self.last.ready
        self.was_ever_ready |= bool(self.ready)
        self.heard = time.monotonic()
        return bool(data)

    def hangs(self, hang_timeout: float) -> bool:
        # A worker has no limit until it is ready: a first build may take many minutes.
        starting = math.inf if self.device else _FRONT_END_START_SECONDS
        return time.monotonic() - self.heard > (hang_timeout if self.ready else starting)

    def kill(self) -> int:
        self.process.kill()
        os.close(self.reports)
        return self.process.wait()


class Supervisor:
    """Children die with the thread that enters this, so that thread must also `watch`."""

    def __init__(
        self,
        settings: Settings,
        devices: Sequence[str],
        listeners: Sequence[socket.socket],
        tls_files: Sequence[int] = (),
    ) -> None:
        """There is a worker for each device, and a front end for each listener."""
        self.stopping = threading.Event()
        self._settings = settings
        self._devices = devices
        self._front_ends = [
            Child(listener, number, files=tls_files) for number, listener in enumerate(listeners)
        ]
        self._workers: list[Child] = []
        self._selector = selectors.DefaultSelector()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            children = len(self._front_ends) + len(self._devices)
            rollouts = Rollouts(workers := len(self._devices))
            self.state = stack.enter_context(SharedState.create(workers, children + 1, rollouts))
            self.metrics = Metrics(self.state.path("metrics"), children)
            stack.enter_context(logs.never_blocking(self.metrics.log_lines_dropped.inc))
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
        """Runs until `stopping` is set. Raises SetupError if a child never gets ready."""
        children = [*self._workers, *self._front_ends]
        announced = False
        while not self.stopping.is_set():
            for child in children:
                if child.start_due is None and child.hangs(self._settings.hang_timeout):
                    child.last = Report(error="It has stopped answering")
                    self._replace(child)
                if child.start_due is not None and child.start_due <= time.monotonic():
                    self._start(child)
            for key, _ in self._selector.select(_TICK_SECONDS):
                if not key.data.listen() and not self.stopping.is_set():
                    self._replace(key.data)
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
        steady = child.ready and time.monotonic() - child.started > _STEADY_SECONDS
        child.quick_deaths = 1 if steady else child.quick_deaths + 1
        if child.quick_deaths == _MAX_EARLY_DEATHS and not child.was_ever_ready:
            raise SetupError(f"{cause}. That makes {_MAX_EARLY_DEATHS} in a row before ready.")
        doublings = min(child.quick_deaths - 2, 16)
        pause = (
            0 if doublings < 0 else min(_FIRST_PAUSE_SECONDS * 2**doublings, _LONGEST_PAUSE_SECONDS)
        )
        log.error("%s. Starting another%s", cause, f" in {pause:g} s" if pause else "")
        (self.metrics.worker_restarts if child.device else self.metrics.front_end_restarts).inc()
        child.ready, child.start_due = None, time.monotonic() + pause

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
