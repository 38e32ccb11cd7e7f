"""A front end's connection to one worker."""

import asyncio
import itertools
import logging
import socket
from collections.abc import Callable
from typing import cast

from foveate.channel import messages
from foveate.channel.arena import Arena
from foveate.channel.messages import FRAME, Job, JobStatus, Result
from foveate.channel.status import WorkerStatus

_RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


class Link(asyncio.Protocol):
    def __init__(self, address: str, arena: Arena, on_status: Callable[[], None]) -> None:
        self.status: WorkerStatus | None = None
        """None while the worker is starting or being replaced."""
        self._address = address
        self._arena = arena
        self._on_status = on_status
        self._transport: asyncio.Transport | None = None
        self.peer = 0
        self._loop = asyncio.get_running_loop()
        self._closed = asyncio.Event()
        self._received = bytearray()
        self._unsent: list[bytes] = []
        self.job_ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Result]] = {}
        self._withdrawn: dict[int, int] = {}  # id to arena offset

    @property
    def outstanding(self) -> int:
        return len(self._waiting)

    async def keep_connected(self) -> None:
        """The supervisor holds the listening socket, so a worker's successor finds us waiting."""
        while True:
            self._closed.clear()
            try:
                await self._connect()
            except OSError as error:  # such as a lack of descriptors, which may pass
                log.error("Can't reach a worker (%s). Trying again", error)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                await self._closed.wait()

    async def close(self) -> None:
        if self._transport:
            self._transport.abort()
            await self._closed.wait()

    async def _connect(self) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self._address)
            socket.send_fds(connection, [b"\0"], [self._arena.fd])
            await self._loop.create_unix_connection(lambda: self, sock=connection.dup())

    async def run(self, job: Job) -> Result:
        """If this is cancelled, the link releases the job's range once the worker is done."""
        if not (self.status and self._transport) or self._transport.is_closing():
            return Result(job.id, JobStatus.WORKER_LOST)
        future = self._waiting[job.id] = self._loop.create_future()
        self._send(job)
        try:
            result: Result = await future
            return result
        except asyncio.CancelledError:
            self._withdraw(job)
            raise

    def _withdraw(self, job: Job) -> None:
        if job.id not in self._waiting:
            self._arena.release(job.start)
            return
        self._withdrawn[job.id] = job.start
        self._send(Job(job.id, self.peer, messages.CANCEL, job.queue))

    def _send(self, job: Job) -> None:
        """All the jobs of one turn of the loop share a system call, and wake the worker once.

        That makes batches larger, and saves a third of the worker's CPU time on four cores.
        """
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(job.pack())

    def _flush(self) -> None:
        if self._unsent and self._transport and not self._transport.is_closing():
            self._transport.write(b"".join(self._unsent))
        self._unsent.clear()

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
                (self.peer,) = messages.WELCOME_STRUCT.unpack(payload)
            elif kind == messages.STATUS:
                self.status = WorkerStatus.model_validate_json(payload)
                self._on_status()
            else:
                for fields in messages.RESULT_STRUCT.iter_unpack(payload):
                    self._resolve(Result._make(fields))

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = self.status = None
        self._received.clear()
        self._unsent.clear()
        self._on_status()
        for id in list(self._waiting):
            self._resolve(Result(id, JobStatus.WORKER_LOST))
        self._closed.set()

    def _resolve(self, result: Result) -> None:
        future = self._waiting.pop(result.id)
        if result.id in self._withdrawn:
            self._arena.release(self._withdrawn.pop(result.id))
        elif not future.cancelled():
            future.set_result(result)
