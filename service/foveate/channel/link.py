"""A front end's connection to one worker."""

import asyncio
import itertools
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

from foveate.channel import messages
from foveate.channel.arena import Arena
from foveate.channel.messages import FRAME, JOB_STRUCT, Result, Verdict, WorkerStatus

_BLANK_FIELDS = (0,) * (JOB_STRUCT.size // 8 - 3)


class Link(asyncio.Protocol):
    def __init__(self, address: Path, arena: Arena, on_status: Callable[[], None]) -> None:
        self.status: WorkerStatus | None = None
        """None while the worker is starting or being replaced."""
        self._address = address
        self._arena = arena
        self._on_status = on_status
        self._transport: asyncio.Transport | None = None
        self._peer = self._base = 0
        self._closed = asyncio.Event()
        self._received = bytearray()
        self._tickets = itertools.count()
        self._waiting: dict[int, asyncio.Future[Result]] = {}
        self._withdrawn: dict[int, int] = {}  # ticket to arena offset

    @property
    def outstanding(self) -> int:
        return len(self._waiting)

    async def keep_connected(self) -> None:
        """The supervisor holds the listening socket, so a worker's successor finds us waiting."""
        while True:
            self._closed.clear()
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(str(self._address))
            socket.send_fds(connection, [b"\0"], [self._arena.fd])
            await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=connection)
            await self._closed.wait()

    async def run(
        self, model: int, deadline: int, offset: int, picture: tuple[int, ...], as_jpeg: bool
    ) -> Result:
        """Has the worker write its answer at `offset`, the start of the job's arena range.

        `picture` is a `PICTURE` record, with an offset for its address.
        If this is cancelled, the link releases that range once the worker is done with it.
        """
        ticket = next(self._tickets)
        if not (self.status and self._transport) or self._transport.is_closing():
            return Result(ticket, Verdict.WORKER_LOST)
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting[ticket] = future
        head = (ticket, model, self._peer, time.monotonic_ns(), deadline, as_jpeg)
        addresses = (self._base + offset, self._base + picture[0])
        self._transport.write(JOB_STRUCT.pack(*head, *addresses, *picture[1:]))
        try:
            return await future
        except asyncio.CancelledError:
            self._withdraw(ticket, offset)
            raise

    def _withdraw(self, ticket: int, offset: int) -> None:
        if ticket not in self._waiting:
            self._arena.release(offset)
            return
        self._withdrawn[ticket] = offset
        if self._transport and not self._transport.is_closing():
            cancel = JOB_STRUCT.pack(ticket, messages.CANCEL, self._peer, *_BLANK_FIELDS)
            self._transport.write(cancel)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        while len(self._received) >= FRAME.size:
            kind, length = FRAME.unpack_from(self._received)
            end = FRAME.size + length
            if len(self._received) < end:
                break
            payload = self._received[FRAME.size : end]
            del self._received[:end]
            if kind == messages.WELCOME:
                self._peer, self._base = messages.WELCOME_STRUCT.unpack(payload)
            elif kind == messages.STATUS:
                self.status = WorkerStatus.model_validate_json(payload)
                self._on_status()
            else:
                for fields in messages.RESULT_STRUCT.iter_unpack(payload):
                    self._settle(Result._make(fields))

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = self.status = None
        self._received.clear()
        self._on_status()
        for ticket in list(self._waiting):
            self._settle(Result(ticket, Verdict.WORKER_LOST))
        self._closed.set()

    def _settle(self, result: Result) -> None:
        future = self._waiting.pop(result.ticket)
        if result.ticket in self._withdrawn:
            self._arena.release(self._withdrawn.pop(result.ticket))
        elif not future.cancelled():
            future.set_result(result)
