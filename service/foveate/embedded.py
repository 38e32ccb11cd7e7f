"""The service inside another program, with its supervisor on a thread."""

import socket
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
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

    def supervise() -> object:
        try:
            with supervisor:
                for name in models:
                    supervisor.rendezvous.want(name)
                supervisor.watch(ready.set_result)
        finally:
            supervisor.stopping.set()
        return None

    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(supervise)
        try:
            wait([ready, ended], return_when=FIRST_COMPLETED)
            if ended.done():
                ended.result()
            yield supervisor
        finally:
            supervisor.stopping.set()
