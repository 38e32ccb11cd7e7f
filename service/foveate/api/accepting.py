"""Gives each accepted socket its protocols, and keeps their number within the open files."""

import asyncio
import resource
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from uvloop.loop import SSLProtocol  # type: ignore[attr-defined]

from foveate.api.connection import Connection
from foveate.serving.admission import Admission

_SPARE_FILES = 128
"""Connections leave these to the channel, the page and libraries that load late."""


class Acceptor:
    """uvicorn calls this in place of a protocol's class, once for each socket."""

    def __init__(
        self, listener: socket.socket, admission: Admission, tls: ssl.SSLContext | None
    ) -> None:
        self._listener = listener
        self._admission = admission
        self._tls = tls
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._max_connections = files - min(_SPARE_FILES, files // 2)
        self._adopting: set[asyncio.Task[None]] = set()

    def __call__(self, **of_uvicorn: Any) -> asyncio.BaseProtocol:
        on_open = partial(self._admit, partial(self, **of_uvicorn))
        connection = Connection(self._admission, on_open, **of_uvicorn)
        return _Tls(connection, self._tls) if self._tls else connection

    def _admit(self, factory: Callable[[], asyncio.BaseProtocol], new: Connection) -> bool:
        """Returns whether there is room for a connection that has just opened."""
        if self._listener.fileno() < 0:  # it came too late for the drain to see it
            new.transport.close()
        has_room = len(new.connections) <= self._max_connections or _close_idlest(new.connections)
        # libuv accepts one socket for each turn of the loop, and under load turns are long. The
        # last of 256 clients would wait so long that the p99 triples.
        with suppress(OSError):
            while len(new.connections) + len(self._adopting) < self._max_connections:
                client, _ = self._listener.accept()
                self._adopting.add(task := asyncio.create_task(_adopt(factory, client)))
                task.add_done_callback(self._adopting.discard)
        return has_room


async def _adopt(factory: Callable[[], asyncio.BaseProtocol], client: socket.socket) -> None:
    with suppress(OSError):
        await asyncio.get_running_loop().connect_accepted_socket(factory, client)


def _close_idlest(connections: set[Any]) -> bool:
    """Closes the connection that has been idle longest. Returns False if all are busy."""
    idle = {
        each: each.timeout_keep_alive_task.when()
        for each in connections
        if each.timeout_keep_alive_task and not each.transport.is_closing()
    }
    if idle:
        min(idle, key=idle.__getitem__).shutdown()
    return bool(idle)


class _Tls(SSLProtocol):  # type: ignore[misc]
    """uvloop's TLS, which here also tells the connection about the socket beneath it.

    The connection would otherwise learn of a client only after the handshake, and never of the
    encrypted bytes that wait to be sent.
    """

    def __init__(self, connection: Connection, context: ssl.SSLContext) -> None:
        super().__init__(connection.loop, connection, context, None, server_side=True)
        self._connection = connection

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        self._connection.socket_opened(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._connection.socket_closed()
        del self._connection  # its transport refers to this

    def pause_writing(self) -> None:
        super().pause_writing()
        self._connection.unsent.hold()

    def resume_writing(self) -> None:
        self._connection.unsent.release()
        super().resume_writing()
