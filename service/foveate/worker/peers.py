"""A worker's connections to the front ends."""

import itertools
import select
import socket
import threading
from collections.abc import Callable

import numpy as np

from foveate.channel import messages
from foveate.channel.messages import RESULT, JobStatus
from foveate.channel.peer import Peer, Pin

# Edge-triggered, an event wakes only the runner that went idle last, whose caches are still warm.
WAKE_ONE = select.EPOLLIN | select.EPOLLET


class Peers:
    def __init__(self, listener: socket.socket, pin: Pin) -> None:
        self.by_id: dict[int, Peer] = {}  # replaced, never changed: other threads read it
        self.poller = select.epoll()
        self.poller.register(listener, select.EPOLLIN)
        listener.setblocking(False)
        self._listener, self._pin = listener, pin
        self._status = b""
        self._publishing = threading.Lock()

    def publish(self, status: bytes) -> None:
        """Tells every front end, those to come too."""
        with self._publishing:
            self._status = status
            for peer in self.by_id.values():
                peer.send(messages.STATUS, status)

    def read(self, events: list[tuple[int, int]], on_gone: Callable[[int], None]) -> bytes:
        """The records of the whole jobs that have come. One thread may call this at a time."""
        arrived = b""
        for fd, event in events:
            if peer := self.by_id.get(fd):
                try:
                    arrived += peer.receive(hung_up=bool(event & select.EPOLLHUP))
                except (EOFError, ConnectionError):
                    on_gone(peer.id)
                    self._forget(peer)
            elif fd == self._listener.fileno():
                self._accept()
        return arrived

    def _accept(self) -> None:
        try:
            peer = Peer(self._listener.accept()[0], self._pin)
        except (BlockingIOError, EOFError, ConnectionError):
            return
        self.poller.register(peer.id, WAKE_ONE)
        with self._publishing:
            self.by_id = self.by_id | {peer.id: peer}
            if self._status:
                peer.send(messages.STATUS, self._status)

    def _forget(self, peer: Peer) -> None:
        self.poller.unregister(peer.id)
        self.by_id = {key: other for key, other in self.by_id.items() if other is not peer}
        peer.close()


def results_for(jobs: np.ndarray, status: JobStatus) -> np.ndarray:
    results = np.zeros(len(jobs), RESULT)
    results["id"], results["status"] = jobs["id"], status
    return results


def reply(peers: dict[int, Peer], jobs: np.ndarray, results: np.ndarray) -> None:
    """A front end's jobs arrive together, so its results lie side by side."""
    records, end = results.tobytes(), 0
    for peer_id, run in itertools.groupby(jobs["peer"].tolist()):
        start, end = end, end + len(list(run)) * RESULT.itemsize
        peers[peer_id].send(messages.RESULTS, records[start:end])
