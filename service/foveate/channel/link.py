"""A front end's connection to one worker."""

import asyncio
import itertools
import logging
import socket
from collections.abc import Callable
from typing import cast

from foveate.channel.arena import Arena
from foveate.channel.messages import TO_FRONT_END, FrameReader, frame
from foveate.channel.status import WorkerStatus
from foveate.core.jobs import Job, JobResult, JobStatus

_RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


class Link(asyncio.Protocol):
    def __init__(self, address: str, arena: Arena, on_status: Callable[[], None]) -> None:
        self.status: WorkerStatus | None = None
        """It is None while the worker is starting or being replaced."""
        self._address = address
        self._arena = arena
        self._on_status = on_status
        self._transport: asyncio.Transport | None = None
        self._loop = asyncio.get_running_loop()
        self._closed = asyncio.Event()
        self._reader = FrameReader(TO_FRONT_END)
        self._unsent: list[Job | int] = []
        self.job_ids = itertools.count()
        self._waiting: dict[int, tuple[asyncio.Future[JobResult], int]] = {}
        """Each job that the worker has comes with the offset of its range in the arena."""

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

    async def run(self, job: Job) -> JobResult:
        """Releases the job's range of the arena once the worker is done, even if cancelled."""
        if not (self.status and self._transport) or self._transport.is_closing():
            self._arena.release(job.picture.address)
            return JobResult(job.id, JobStatus.WORKER_LOST)
        future: asyncio.Future[JobResult] = self._loop.create_future()
        self._waiting[job.id] = future, job.picture.address
        self._send(job)
        try:
            return await future
        except asyncio.CancelledError:
            if job.id in self._waiting:
                self._send(job.id)
            raise

    def _send(self, message: Job | int) -> None:
        """All the jobs of one turn of the loop share a system call, and wake the worker once.

        That makes batches larger, and saves a third of the worker's CPU time on four cores.
        """
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(message)

    def _flush(self) -> None:
        if self._unsent and self._transport and not self._transport.is_closing():
            self._transport.write(frame(self._unsent))
        self._unsent.clear()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        for message in self._reader.feed(data):
            if isinstance(message, JobResult):
                self._resolve(message)
            else:
                self.status = WorkerStatus.model_validate_json(message)
                self._on_status()

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = self.status = None
        self._reader = FrameReader(TO_FRONT_END)
        self._unsent.clear()
        self._on_status()
        for id in list(self._waiting):
            self._resolve(JobResult(id, JobStatus.WORKER_LOST))
        self._closed.set()

    def _resolve(self, result: JobResult) -> None:
        future, offset = self._waiting.pop(result.id)
        self._arena.release(offset)
        if not future.cancelled():
            future.set_result(result)
