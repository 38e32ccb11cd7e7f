"""gRPC replies that wait in memory, because their client reads them slowly or not at all."""

import socket
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from foveate.api.stalls import CHECKS_PER_TIMEOUT, ReadProgress
from foveate.serving.admission import Admission
from foveate.system import connections
from foveate.system.heap import Trimmer

_MIN_READ_BYTES = 4096  # a client that reads no reply still takes pings and the like


class _Client:
    def __init__(self) -> None:
        self.unsent_replies = 0
        self.progress = ReadProgress(_MIN_READ_BYTES)


class UnsentReplies:
    """Counts waiting replies against `queue_mib`, and drops those that nobody reads.

    gRPC can neither report a reply's progress nor give up on one, so we watch its connection, and
    close that.
    """

    def __init__(self, admission: Admission, port: int) -> None:
        self._admission, self._port = admission, port
        self._clients: dict[str, _Client] = {}
        self._trimmer = Trimmer()
        self._check_soon()

    def hold(self, context: Any, size: int) -> None:
        """Counts a reply until its call has ended."""
        client = self._clients.setdefault(peer := context.peer(), _Client())

        def release(_: object) -> None:
            self._admission.free_bytes += size
            client.unsent_replies -= 1
            if not client.unsent_replies:
                del self._clients[peer]

        self._admission.free_bytes -= size
        client.unsent_replies += 1
        context.add_done_callback(release)

    def _check_soon(self) -> None:
        pause = self._admission.settings.request_timeout / CHECKS_PER_TIMEOUT
        self._admission.loop.call_later(pause, self._check_all)

    def _check_all(self) -> None:
        self._check_soon()
        if clients := {_address(peer): client for peer, client in self._clients.items()}:
            with suppress(OSError):  # no file descriptor is free, or the client has just left
                for peer, connection in connections.accepted_on(self._port):
                    if peer in clients:
                        self._check(clients[peer], connection)

    def _check(self, client: _Client, connection: socket.socket) -> None:
        if client.progress.has_stalled(connections.bytes_received_by_peer(connection)):
            connection.shutdown(socket.SHUT_RDWR)
            self._trimmer.trim_soon()


def _address(peer: str) -> connections.Address:
    """gRPC names a peer as in `ipv4:10.0.0.1:5000` or `ipv6:%5B::1%5D:5000`."""
    host, _, port = unquote(peer).partition(":")[2].rpartition(":")
    return connections.address(host.strip("[]"), int(port))
