"""What uvicorn lacks at each end of a connection: time limits before, and a full release after."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


def timed_connection(header_seconds: float) -> type[HttpToolsProtocol]:
    class Connection(HttpToolsProtocol):
        _timer: asyncio.TimerHandle

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._timer = self.loop.call_later(self.timeout_keep_alive, transport.close)

        def on_message_begin(self) -> None:
            super().on_message_begin()
            self._timer.cancel()
            self._timer = self.loop.call_later(header_seconds, self.transport.close)

        def on_headers_complete(self) -> None:
            self._timer.cancel()
            super().on_headers_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)
            # After a reset, its idle timer would hold the last request and any unread upload.
            if self.timeout_keep_alive_task:
                self.timeout_keep_alive_task.cancel()
            self.cycle = None  # type: ignore[assignment]  # the two refer to each other

    return Connection
