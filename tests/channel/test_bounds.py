"""A worker reads nothing beyond a front end's shared memory."""

import os
import socket

import pytest

from foveate.channel.arena import Arena
from foveate.channel.messages import frame
from foveate.channel.peer import Peer
from foveate.core.jobs import Job
from foveate.images.records import Picture


@pytest.fixture
def arena():
    arena = Arena(4096)
    yield arena
    os.close(arena.fd)


@pytest.mark.parametrize("outside", [Picture(4095, 2), Picture(-1, 1), Picture(0, 0, 40, 40)])
def test_a_picture_lies_within_the_arena(arena, outside):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        socket.send_fds(ours, [b"\0"], [arena.fd])
        peer = Peer(theirs, pin=lambda *_: lambda: None)
        ours.sendall(frame([Job(0, Picture(0, 4096), []), Job(1, Picture(4095, 1), [])]))
        whole, last = peer.receive()
        assert last.job.picture.address == whole.job.picture.address + 4095
        ours.sendall(frame([Job(2, outside, [])]))
        with pytest.raises(IndexError):
            peer.receive()
