"""A worker's connection to one front end."""

import contextlib
import mmap
import os
import socket
import threading

import numpy as np

from foveate.channel.messages import FRAME, JOB

_READ_BYTES = 1 << 16


class Peer:
    """The front end's arena stays mapped for as long as anything refers to this object."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.base = 0
        """Where the arena is mapped, once the front end has sent it."""
        self._unread = b""
        self._sending = threading.Lock()

    def receive(self) -> bytes:
        """Whole `JOB` records from a readable socket. Raises EOFError once the peer is gone."""
        if not self.base:
            self._map_arena()
            return b""
        data = self.socket.recv(_READ_BYTES)
        if not data:
            raise EOFError
        data = self._unread + data
        whole = len(data) - len(data) % JOB.itemsize
        self._unread = data[whole:]
        return data[:whole]

    def send(self, kind: int, payload: bytes) -> None:
        # A front end that died is noticed by the next read.
        with self._sending, contextlib.suppress(OSError):
            self.socket.sendall(FRAME.pack(kind, len(payload)) + payload)

    def close(self) -> None:
        with self._sending:
            self.socket.close()

    def _map_arena(self) -> None:
        _, fds, _, _ = socket.recv_fds(self.socket, 1, 1)
        if not fds:
            raise EOFError
        self._arena = np.frombuffer(mmap.mmap(fds[0], 0), np.uint8)
        os.close(fds[0])
        self.base = self._arena.ctypes.data
