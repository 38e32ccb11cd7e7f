"""Has the kernel send a file from its disk, so that Python never copies or holds its bytes."""

import asyncio
import os
import socket
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import cast

from aiohttp import Payload
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import StreamWriter

from foveate.client.reading import LargeFile

_FLUSH_SECONDS = 0.0005
_STALL_SECONDS = 24 * 3600  # a request's own time limit ends it sooner


class FilePayload(Payload):
    """Sends on a thread, since the event loop's own `sendfile` would wait for a slow disk."""

    def __init__(self, file: LargeFile, threads: Executor) -> None:
        super().__init__(file, content_type="application/octet-stream")
        self._size, self._threads = file.size, threads

    async def write(self, writer: AbstractStreamWriter) -> None:
        transport = cast(StreamWriter, writer).transport
        if not transport or transport.get_extra_info("ssl_object"):  # as after a redirect
            raise ConnectionError("The kernel can't send on this connection.")
        await writer.write(b"")  # aiohttp holds the headers back until the first write
        while transport.get_write_buffer_size():
            await asyncio.sleep(_FLUSH_SECONDS)
        connection = transport.get_extra_info("socket").dup()
        sending = self._threads.submit(self._send, connection)
        try:
            await asyncio.wrap_future(sending)
        except asyncio.CancelledError:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # this ends the thread's wait
            raise
        finally:
            # Any sooner, the thread could write to another file that has got the descriptor.
            sending.add_done_callback(lambda _: connection.close())

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return Path(self._value.path).read_text(encoding, errors)

    def _send(self, connection: socket.socket) -> None:
        """Holds the last byte back, so that the service never gets parts of two versions."""
        path, size = Path(self._value.path), self._value.size
        connection.settimeout(_STALL_SECONDS)
        with path.open("rb", buffering=0) as file:
            written_at = os.fstat(file.fileno()).st_mtime_ns
            sent = connection.sendfile(file, 0, size - 1)
            last_byte = os.pread(file.fileno(), 1, sent)
            now = os.fstat(file.fileno())
            if sent + len(last_byte) < size or now.st_size != size or now.st_mtime_ns != written_at:
                raise OSError(f"{path} has changed.")
        connection.sendall(last_byte)
