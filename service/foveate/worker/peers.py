"""A worker's connections to the front ends."""

import select
import socket
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from foveate.channel.peer import Peer, Pin
from foveate.core.batches import JobState
from foveate.core.jobs import JobResult


class Peers:
    def __init__(self, listener: socket.socket, pin: Pin) -> None:
        self._listener, self._pin = listener, pin
        self._by_fd: dict[int, Peer] = {}
        self._poller = select.epoll()
        self._status = ""
        self._lock = threading.Lock()

    def fileno(self) -> int:
        """Gives a descriptor that can be read whenever `receive` has something."""
        return self._poller.fileno()

    def keep_accepting(self) -> None:
        """Runs on a thread of its own, because pinning a front end's memory takes a while."""
        self._listener.setblocking(True)
        while True:
            with suppress(EOFError, ConnectionError):
                self._add(Peer(self._listener.accept()[0], self._pin))

    def publish(self, status: str) -> None:
        """Tells every front end, those to come too."""
        with self._lock:
            self._status = status
            for peer in self._by_fd.values():
                peer.send([status])

    def receive(self) -> list[JobState]:
        """Gives the jobs that have come, and does not wait."""
        arrived = []
        for fd, _ in self._poller.poll(0):
            try:
                arrived += self._by_fd[fd].receive()
            except (EOFError, ConnectionError):
                self._remove(fd)
        return arrived

    def reply(self, finished: Iterable[JobState]) -> None:
        results: dict[Peer, list[JobResult]] = defaultdict(list)
        for state in finished:
            results[state.owner].append(state.result())
        for peer, own in results.items():
            peer.reply(own)

    def _add(self, peer: Peer) -> None:
        with self._lock:
            self._by_fd[peer.fd] = peer
            self._poller.register(peer.fd, select.EPOLLIN)
            if self._status:
                peer.send([self._status])

    def _remove(self, fd: int) -> None:
        with self._lock:
            self._poller.unregister(fd)
            self._by_fd.pop(fd).close()
