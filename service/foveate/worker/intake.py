"""Jobs from every front end, sorted into queues and handed out as batches.

No thread of its own reads the sockets. A free runner of the quick queue does, so under load the
jobs gather in the kernel and arrive as one array, and when idle a job needs no hand-over.
"""

import os
import threading
import time

import numpy as np

from foveate.channel.messages import CANCEL, RECORD, JobStatus, Queue
from foveate.lifecycle.loader import LoadedModel
from foveate.worker.batching import Batch, batch_length
from foveate.worker.pacing import Pace
from foveate.worker.peers import WAKE_ONE, Peers, reply, results_for

_MAX_EVENTS = 256
_SLOW_BATCH = 256  # slow decoders take about as long for many pictures as for one


class Intake:
    def __init__(self, peers: Peers, batch_pixels: int, max_gap: float) -> None:
        self.models: dict[int, LoadedModel] = {}
        self.taken = 0
        """Counts the batches."""
        self._peers = peers
        self._batch_pixels = batch_pixels
        self._waiting = [np.empty(0, RECORD) for _ in Queue]
        self._paces = [Pace(max_gap) for _ in Queue]
        self._lock = threading.Lock()
        self._arrived = [threading.Condition(self._lock) for _ in Queue]
        self._work_left = os.eventfd(0)
        peers.poller.register(self._work_left, WAKE_ONE)

    @property
    def has_backlog(self) -> bool:
        return bool(len(self._waiting[Queue.QUICK]))

    def take(self, queue: Queue, spin_until: float) -> Batch:
        """A runner calls this once it has finished its last batch."""
        (pace := self._paces[queue]).end()
        while True:
            pace.wait()
            events = self._poll(spin_until) if queue == Queue.QUICK else []
            with self._lock:
                if arrived := self._peers.read(events, self._forget):
                    self._sort(arrived)
                if queue != Queue.QUICK:
                    self._arrived[queue].wait_for(lambda: len(self._waiting[queue]))
                if not pace.seconds_left and (batch := self._cut(queue)):
                    pace.begin(batch.records["view"])
                    if queue == Queue.QUICK and self.has_backlog:
                        os.eventfd_write(self._work_left, 1)
                    return batch

    def _poll(self, spin_until: float) -> list[tuple[int, int]]:
        """Waits until a front end has sent something, unless jobs are waiting already."""
        while True:
            timeout = 0 if self.has_backlog or time.monotonic() < spin_until else None
            if (events := self._peers.poller.poll(timeout, _MAX_EVENTS)) or self.has_backlog:
                return events

    def _sort(self, arrived: bytes) -> None:
        records = np.frombuffer(arrived, RECORD)
        queues = set(records["queue"].tolist())
        for queue in queues:
            own = (
                arrived
                if len(queues) == 1
                else _where(records, records["queue"] == queue).tobytes()
            )
            self._waiting[queue] = np.frombuffer(
                bytearray(self._waiting[queue].tobytes() + own), RECORD
            )
            if CANCEL in records["group"].tolist():
                self._drop_withdrawn(queue)
            self._arrived[queue].notify_all()

    def _cut(self, queue: int) -> Batch | None:
        """The oldest job, and the next ones for the same models."""
        now = time.monotonic_ns()
        if min(self._waiting[queue]["deadline"].tolist(), default=now) < now:
            self._refuse(queue, self._waiting[queue]["deadline"] < now, JobStatus.DROPPED)
        while len(waiting := self._waiting[queue]):
            groups = waiting["group"].tolist()
            ids = waiting["model"][: waiting["views_left"][0] + 1].tolist()
            try:
                models = {each: self.models[each] for each in ids}
            except KeyError:
                self._refuse(queue, waiting["group"] == groups[0], JobStatus.MODEL_GONE)
                continue
            sizes = [size * len(models) for size in models[ids[0]].model.batch_sizes]
            if queue in (Queue.PROGRESSIVE, Queue.SLOW):
                sizes = [_SLOW_BATCH]
            if groups.count(groups[0]) == len(groups):
                count = batch_length(waiting, sizes, self._batch_pixels)
                records, self._waiting[queue] = waiting[:count], waiting[count:]
            else:
                chosen = waiting["group"] == groups[0]
                records = _where(waiting, chosen)
                records = records[: batch_length(records, sizes, self._batch_pixels)]
                self._waiting[queue] = _where(waiting, ~chosen | (chosen.cumsum() > len(records)))
            self.taken += 1
            return Batch(models, records, self._peers.by_id)
        return None

    def _drop_withdrawn(self, queue: int) -> None:
        waiting = self._waiting[queue]
        cancels, identities = waiting["group"] == CANCEL, waiting["peer"] << 44 | waiting["id"]
        self._waiting[queue] = _where(waiting, ~cancels)
        self._refuse(queue, np.isin(identities[~cancels], identities[cancels]), JobStatus.DROPPED)

    def _refuse(self, queue: int, which: np.ndarray, status: JobStatus) -> None:
        waiting = self._waiting[queue]
        jobs = _where(waiting, which & (waiting["views_left"] == 0))
        self._waiting[queue] = _where(waiting, ~which)
        reply(self._peers.by_id, jobs, results_for(jobs, status))

    def _forget(self, peer: int) -> None:
        self._waiting = [_where(waiting, waiting["peer"] != peer) for waiting in self._waiting]


def _where(records: np.ndarray, which: np.ndarray) -> np.ndarray:
    return records.compress(which)  # an index would copy field by field
