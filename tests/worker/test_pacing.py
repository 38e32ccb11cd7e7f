"""Small batches run one after another, and full ones side by side."""

import os
import queue
import socket
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from foveate.channel.messages import Job, Queue
from foveate.images.records import VIEW, Picture
from foveate.worker import pacing
from foveate.worker.intake import Intake
from foveate.worker.peers import Peers

QUEUES = [Queue.QUICK, Queue.PROGRESSIVE]
NEVER = 2**62


def gap_after(monkeypatch, counts, side=400):
    """In milliseconds, after batches of these sizes have begun 1 ms apart."""
    clock = SimpleNamespace()
    monkeypatch.setattr(pacing, "time", clock)
    pace = pacing.Pace(max_gap=0.015)
    for millisecond, count in enumerate(counts):
        clock.monotonic = lambda now=100 + millisecond / 1000: now
        views = np.zeros(count, VIEW)
        views["stored_width"] = views["stored_height"] = side
        pace.begin(views)
    return 1000 * pace.seconds_left


@pytest.mark.parametrize(("count", "side", "gap"), [(1, 400, 15), (4, 400, 8), (1, 1000, 8)])
def test_the_gap_is_the_time_in_which_a_full_batch_gathers(monkeypatch, count, side, gap):
    assert gap_after(monkeypatch, [count] * 200, side) == pytest.approx(gap, rel=0.05)


def test_quick_full_batches_leave_no_gap_even_after_a_small_one(monkeypatch):
    assert gap_after(monkeypatch, [32] * 20 + [1]) == 0


def test_the_gap_comes_back_when_the_rush_is_over(monkeypatch):
    assert gap_after(monkeypatch, [32] * 20 + [1] * 100) == pytest.approx(15)


@pytest.fixture
def worker():
    """Makes an intake, and gives it with a function that sends it jobs as a front end does."""
    arena = os.memfd_create("arena")
    os.ftruncate(arena, 4096)
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as front_end:
        listener.bind("")
        listener.listen()
        front_end.connect(listener.getsockname())
        socket.send_fds(front_end, [b"\0"], [arena])
        os.close(arena)
        peers = Peers(listener, lambda *_: lambda: None)

        def make(max_gap):
            intake = Intake(peers, 10**6, max_gap)
            intake.models[0] = SimpleNamespace(model=SimpleNamespace(batch_sizes=[1, 4]))
            return intake

        def send(kind, *tickets):
            job = Job(0, 0, 0, kind, deadline=NEVER, picture=Picture(0, 0, 8, 8))
            front_end.sendall(b"".join(job._replace(id=each).pack() for each in tickets))

        yield make, send
        for peer in peers.by_id.values():
            peer.close()


class Runner:
    """Stays busy with each batch until it is asked for the next."""

    def __init__(self, intake, kind):
        self._asked, self.batches = queue.SimpleQueue(), queue.SimpleQueue()

        def serve():
            while self._asked.get():
                self.batches.put(intake.take(kind, 0).records["id"].tolist())

        threading.Thread(target=serve, daemon=True).start()

    def ask(self):
        self._asked.put(True)
        return self

    def tickets(self):
        return self.batches.get(timeout=20)


def busy_and_free_runner(intake, send, kind):
    if kind != Queue.QUICK:
        Runner(intake, Queue.QUICK).ask()  # only these read the sockets
    send(kind, 1)
    busy = Runner(intake, kind).ask()
    assert busy.tickets() == [1]
    return busy, Runner(intake, kind).ask()


@pytest.mark.parametrize("kind", QUEUES)
def test_jobs_gather_behind_a_small_batch_until_it_ends(worker, kind):
    make, send = worker
    busy, free = busy_and_free_runner(make(max_gap=3600), send, kind)
    for ticket in (2, 3, 4):
        send(kind, ticket)
        time.sleep(0.05)
    assert free.batches.empty()
    assert busy.ask().tickets() == [2, 3, 4]


@pytest.mark.parametrize("kind", QUEUES)
def test_a_batch_that_does_not_end_holds_the_next_for_the_gap_only(worker, kind):
    make, send = worker
    _, free = busy_and_free_runner(make(max_gap=0.05), send, kind)
    send(kind, 2)
    assert free.tickets() == [2]
