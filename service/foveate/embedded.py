"""The service inside another program, with its supervisor on a thread."""

import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager

from foveate.settings import Settings
from foveate.supervisor import Supervisor


@contextmanager
def supervised(
    settings: Settings, devices: list[str], listeners: Sequence[socket.socket], models: list[str]
) -> Iterator[Supervisor]:
    """Enters once the first of `models` is ready. `stopping` is set if the service fails later."""
    supervisor = Supervisor(settings, devices, listeners)
    ready: Future[object] = Future()

    def supervise() -> None:
        try:
            with supervisor:
                for name in models:
                    supervisor.state.want(name)
                supervisor.watch(ready.set_result)
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)
        finally:
            supervisor.stopping.set()

    # A daemon, or Python would wait for it before it runs the exit handler that stops it.
    thread = threading.Thread(target=supervise, daemon=True)
    thread.start()
    try:
        ready.result()
        yield supervisor
    finally:
        supervisor.stopping.set()
        thread.join()
