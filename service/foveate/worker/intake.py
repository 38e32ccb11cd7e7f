"""Jobs from every front end, handed out as batches.

No thread of its own reads the sockets. A lane that is free does, so under load the jobs gather
in the kernel and arrive as one array, and when idle a job needs no hand-over between threads.
"""

import itertools
import os
import selectors
import socket
import threading
import time
from typing import NamedTuple

import numpy as np

from foveate.backends.base import Model
from foveate.channel import messages
from foveate.channel.messages import JOB, RESULT, Verdict
from foveate.channel.peer import Peer
from foveate.worker.batching import batch_length


class Loaded(NamedTuple):
    name: str
    model: Model
    stylizes: bool


class Batch(NamedTuple):
    loaded: Loaded
    jobs: np.ndarray
    peers: dict[int, Peer]
    """Keeps their memory mapped, even if they die."""


class Intake:
    def __init__(self, listener: socket.socket, max_pixels: int) -> None:
        self.models: dict[int, Loaded] = {}
        self._listener = listener
        self._max_pixels = max_pixels
        self._peers: dict[int, Peer] = {}  # replaced, never changed: other threads read it
        self._peer_ids = itertools.count()
        self._waiting = np.empty(0, JOB)
        self._styling = False
        self._status = b""
        self._taking, self._announcing = threading.Lock(), threading.Lock()
        self._wake = os.eventfd(0)
        self._selector = selectors.DefaultSelector()
        self._selector.register(listener, selectors.EVENT_READ)
        self._selector.register(self._wake, selectors.EVENT_READ)

    def announce(self, status: bytes) -> None:
        """Tells every front end, those to come too."""
        with self._announcing:
            self._status = status
            for peer in self._peers.values():
                peer.send(messages.STATUS, status)

    def take(self) -> Batch:
        with self._taking:
            self._read(timeout=0 if len(self._waiting) else None)
            while (batch := self._cut()) is None:
                self._read(timeout=None)
            return batch

    def finish(self, batch: Batch) -> None:
        if batch.loaded.stylizes:
            self._styling = False
            os.eventfd_write(self._wake, 1)

    def _cut(self) -> Batch | None:
        """The oldest job and its model's next ones. Styles get one lane at most."""
        self._refuse(self._waiting["deadline"] < time.monotonic_ns(), Verdict.DROPPED)
        for model_id in dict.fromkeys(self._waiting["model"].tolist()):
            mine = self._waiting["model"] == model_id
            if (loaded := self.models.get(model_id)) is None:
                self._refuse(mine, Verdict.MODEL_GONE)
            elif not (loaded.stylizes and self._styling):
                if loaded.stylizes:
                    self._styling = True
                sizes = loaded.model.batch_sizes
                chosen = np.flatnonzero(mine)[: sizes[-1]]
                jobs = self._waiting[chosen]
                count = batch_length(jobs["picture"], sizes, self._max_pixels)
                self._waiting = np.delete(self._waiting, chosen[:count])
                return Batch(loaded, jobs[:count], self._peers)
        return None

    def _read(self, timeout: float | None) -> None:
        arrived: dict[int, bytes] = {}
        for key, _ in self._selector.select(timeout):
            if key.fileobj is self._listener:
                self._accept()
            elif key.fileobj == self._wake:
                os.eventfd_read(self._wake)
            else:
                try:
                    arrived[key.data] = self._peers[key.data].receive()
                except (EOFError, ConnectionError):
                    self._forget(key.data)
        if any(arrived.values()):
            self._enqueue(arrived)

    def _enqueue(self, arrived: dict[int, bytes]) -> None:
        older = len(self._waiting)
        joined = bytearray().join([self._waiting.tobytes(), *arrived.values()])
        self._waiting = np.frombuffer(joined, JOB)
        jobs = self._waiting[older:]
        counts = [len(records) // JOB.itemsize for records in arrived.values()]
        bases = np.repeat([self._peers[peer].base for peer in arrived], counts)
        jobs["peer"] = np.repeat(list(arrived), counts)
        jobs["output"] += bases
        jobs["picture"]["address"] += bases

        if (jobs["model"] == messages.CANCEL).any():
            cancels = self._waiting["model"] == messages.CANCEL
            identities = self._waiting["peer"] << 44 | self._waiting["ticket"]
            withdrawn = np.isin(identities[~cancels], identities[cancels])
            self._waiting = self._waiting[~cancels]
            self._refuse(withdrawn, Verdict.DROPPED)

    def _refuse(self, which: np.ndarray, verdict: Verdict) -> None:
        if which.any():
            jobs, self._waiting = self._waiting[which], self._waiting[~which]
            reply(self._peers, jobs, results_for(jobs, verdict))

    def _accept(self) -> None:
        peer, peer_id = Peer(self._listener.accept()[0]), next(self._peer_ids)
        self._selector.register(peer.socket, selectors.EVENT_READ, peer_id)
        with self._announcing:
            self._peers = self._peers | {peer_id: peer}
            if self._status:
                peer.send(messages.STATUS, self._status)

    def _forget(self, peer_id: int) -> None:
        peer = self._peers[peer_id]
        self._selector.unregister(peer.socket)
        self._peers = {key: other for key, other in self._peers.items() if key != peer_id}
        self._waiting = self._waiting[self._waiting["peer"] != peer_id]
        peer.close()


def results_for(jobs: np.ndarray, verdict: Verdict) -> np.ndarray:
    results = np.zeros(len(jobs), RESULT)
    results["ticket"], results["verdict"] = jobs["ticket"], verdict
    return results


def reply(peers: dict[int, Peer], jobs: np.ndarray, results: np.ndarray) -> None:
    owners = jobs["peer"]
    for peer_id in set(owners.tolist()):
        peers[peer_id].send(messages.RESULTS, results[owners == peer_id].tobytes())
