"""A worker's connection to one front end."""

import contextlib
import mmap
import os
import socket
import struct
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from foveate.channel.arena import WARM_BYTES
from foveate.channel.messages import TO_WORKER, FrameReader, frame
from foveate.core.batches import JobState
from foveate.core.jobs import Job, JobResult
from foveate.images.records import Picture

_READ_BYTES = 1 << 16
_CREDENTIALS = struct.Struct("3i")  # pid, uid, gid
Pin = Callable[[int, int, int], Callable[[], None]]
"""This is the type of `Backend.pin`."""


class Peer:
    """The front end's arena stays mapped for as long as anything refers to this object."""

    def __init__(self, connection: socket.socket, pin: Pin) -> None:
        """Raises EOFError if the front end is gone already, or is another user's process."""
        # The socket has no file whose permissions could guard it.
        credentials = connection.getsockopt(
            socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size
        )
        if _CREDENTIALS.unpack(credentials)[1] != os.geteuid():
            raise EOFError
        _, fds, _, _ = socket.recv_fds(connection, 1, 1)
        if not fds:
            raise EOFError
        self._arena = memoryview(mmap.mmap(fds[0], 0))
        self._base: int = np.frombuffer(self._arena, np.uint8).ctypes.data
        weakref.finalize(self, pin(fds[0], self._base, WARM_BYTES)).atexit = False
        os.close(fds[0])
        self.fd = connection.fileno()
        self._socket = connection
        self._reader = FrameReader(TO_WORKER)
        self._jobs: dict[int, JobState] = {}
        self._unsent: deque[bytes] = deque()
        self._sending = threading.Lock()

    def receive(self) -> list[JobState]:
        """Gives the new jobs, and cancels any that it is told to. Raises EOFError at the end."""
        if not (data := self._socket.recv(_READ_BYTES, socket.MSG_DONTWAIT)):
            raise EOFError
        arrived = []
        for message in self._reader.feed(data):
            if isinstance(message, Job):
                self._relocate(message.picture)
                self._jobs[message.id] = state = JobState(message, self)
                arrived.append(state)
            elif message in self._jobs:
                self._jobs[message].cancel()
        return arrived

    def reply(self, results: Sequence[JobResult]) -> None:
        for result in results:
            del self._jobs[result.id]
        self.send(results)

    def send(self, messages: Sequence[JobResult | str]) -> None:
        """Never waits: a front end that has stalled must not hold up the others' answers."""
        data = frame(messages)
        with self._sending:
            if not self._unsent:
                # A front end that died is noticed by the next read.
                with contextlib.suppress(OSError):
                    data = data[self._socket.send(data, socket.MSG_DONTWAIT) :]
                if not data:
                    return
                threading.Thread(target=self._catch_up, daemon=True).start()
            self._unsent.append(data)

    def _relocate(self, picture: Picture) -> None:
        """Turns its offset in the arena into its address in this process."""
        start, size = picture.address, picture.nbytes
        if not 0 <= start <= start + size <= len(self._arena):
            raise IndexError(f"{size} bytes at {start} lie outside the arena")
        picture.address += self._base

    def _catch_up(self) -> None:
        sent = False
        while True:
            with self._sending:
                if sent:
                    self._unsent.popleft()
                if not self._unsent:
                    return
            with contextlib.suppress(OSError):
                self._socket.sendall(self._unsent[0])
            sent = True

    def close(self) -> None:
        for state in self._jobs.values():
            state.cancel()
        with self._sending:
            self._socket.close()
