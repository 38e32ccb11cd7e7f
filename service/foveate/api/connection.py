"""One HTTP connection: uvicorn's protocol, with limits on what a client can make it hold or do."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import httptools
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT, FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from foveate.api.problems import Problem
from foveate.api.unsent import UnsentReply
from foveate.errors import HeadersTooLarge, MalformedBody, Overloaded, RequestError
from foveate.serving.admission import Admission

_MAX_HEAD_BYTES = 64 * 1024
_CHUNKED = -1
_LINGER_SECONDS = 1


class _Flow(FlowControl):
    """uvicorn reads on after each answer, however much input is still waiting."""

    held = False

    def resume_reading(self) -> None:
        if not self.held:
            super().resume_reading()


class _OneWrite:
    """Sends an answer's head with its body. uvicorn makes a system call and a packet for each."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._write, self.close = transport.write, transport.close
        self.is_closing = transport.is_closing
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        elif self._head:
            self._write(self._head + data)
            self._head = b""
        else:
            self._write(data)


class Connection(HttpToolsProtocol):
    """Parses one request at a time. What a client sends ahead waits as plain bytes."""

    flow: _Flow
    _timer: asyncio.TimerHandle | None = None
    _running: Any = None
    _unread = b""
    _in_head = _refused = False
    _head_bytes = 0
    """It counts from the last body or whole head, so it covers a chunked body's trailers too."""
    _body_left = 0

    def __init__(
        self, admission: Admission, on_open: Callable[["Connection"], bool], **of_uvicorn: Any
    ) -> None:
        """`on_open` hears of the new socket, and returns whether the service has room for it."""
        super().__init__(**of_uvicorn)
        self._admission = admission
        self._on_open = on_open

    def socket_opened(self, transport: asyncio.Transport) -> None:
        """With TLS this comes before the handshake, and `connection_made` after it."""
        self.transport = transport
        self.unsent = UnsentReply(self._admission, transport)
        self.connections.add(self)
        self._has_room = self._on_open(self)
        self._close_when_idle()

    def socket_closed(self) -> None:
        """If a TLS handshake fails, this comes and `connection_lost` does not."""
        self.connections.discard(self)
        self.unsent.release()
        self._unset_keepalive_if_required()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport)
        if self.scheme == "http":
            self.socket_opened(transport)
        if not self._has_room:
            self._refuse(Overloaded("The service has too many connections. Raise `ulimit -n`."))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._running:  # uvicorn tells only the last of the pipelined requests
            self._running.disconnected |= not self._running.response_complete
            self._running.message_event.set()
            self._running = None
        # After a reset, its timers would hold the last request and any unread upload.
        self._stop_timer()
        self.socket_closed()
        self.cycle = None  # type: ignore[assignment]  # the two refer to each other

    def pause_writing(self) -> None:
        super().pause_writing()
        if self.scheme == "http":
            self.unsent.hold()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self.scheme == "http":
            self.unsent.release()

    def shutdown(self) -> None:
        was_open = not self.transport.is_closing()
        wire = self.transport.get_extra_info("socket")
        super().shutdown()
        if self.scheme == "https" and was_open and self.transport.is_closing():
            # TLS would wait half a minute for the goodbye of a client that is not reading.
            with suppress(OSError), socket.fromfd(wire.fileno(), wire.family, wire.type) as copy:
                copy.shutdown(socket.SHUT_RD)

    def data_received(self, data: bytes) -> None:
        if self._refused or self.transport.is_closing():
            return
        self._unset_keepalive_if_required()
        data, start = self._unread + data, 0
        while start < len(data) and not (self.pipeline or self._refused):
            end = start + self._step(data, start)
            self._feed(memoryview(data)[start:end])
            start = end
            if self._body_left == _CHUNKED and start < len(data):
                self.loop.call_soon(self.data_received, b"")  # tiny chunks are slow to parse
                break
        self._unread = b"" if self._refused else data[start:]
        if self._unread:
            self.flow.held = True
            self.flow.pause_reading()
        elif self.flow.held:
            self.flow.held = False
            self.flow.resume_reading()
        if (self._in_head or self._head_bytes) and not self._timer:
            seconds = self._admission.settings.request_timeout
            self._timer = self.loop.call_later(seconds, self.transport.close)
        elif self.cycle and self.cycle.response_complete:  # the rest of a refused upload
            self._close_when_idle()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_head = True

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade() or self._head_bytes > _MAX_HEAD_BYTES:
            return  # `_feed` sees to both
        self._stop_timer()
        self._in_head, self._head_bytes = False, 0
        self._body_left = int(dict(self.headers).get(b"content-length", _CHUNKED))
        super().on_headers_complete()
        if self.scope["method"] == "POST":
            self.cycle.transport = _OneWrite(self.transport)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        if self._in_head:
            return
        self._head_bytes, cycle = 0, self.cycle
        self._stop_timer()
        if self._body_left != _CHUNKED:
            self._body_left -= len(body)
            if not cycle.body and not cycle.response_complete:
                # uvicorn would copy a photo twice, and pause and resume the socket for it.
                cycle.body = body  # type: ignore[assignment]
                cycle.message_event.set()
                if self._body_left and len(body) > HIGH_WATER_LIMIT:
                    self.flow.pause_reading()
                return
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._in_head:
            self._stop_timer()
            self._head_bytes = self._body_left = 0
            super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self._unread and not self.pipeline:
            self.loop.call_soon(self.data_received, b"")

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        self._running = cycle
        if not self.unsent.gone.is_set():  # or a second reply would wait, and not be counted
            app = partial(self._after_last_reply, app)
        super()._start_asgi_task(cycle, app)

    async def _after_last_reply(self, app: Any, *arguments: object) -> None:
        await self.unsent.gone.wait()
        await app(*arguments)

    def _step(self, data: bytes, start: int) -> int:
        """Returns how much to parse next, which is at most the rest of one head or body."""
        if self._body_left:
            return self._body_left if self._body_left > 0 else _MAX_HEAD_BYTES // 2
        if self._in_head and data[start] in b"\r\n":  # the blank line may lie across two reads
            return 1
        blank_line = data.find(b"\r\n\r\n", start, start + _MAX_HEAD_BYTES)
        return _MAX_HEAD_BYTES if blank_line < 0 else blank_line + 4 - start

    def _feed(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._parse_without_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self.logger.warning("Invalid HTTP request received.")
            self._refuse(MalformedBody("This is not a valid HTTP/1.1 request."))
        if self._head_bytes > _MAX_HEAD_BYTES:
            self._refuse(HeadersTooLarge("The request's headers are longer than 64 KiB."))

    def _parse_without_upgrade(self, rest: bytes | memoryview) -> None:
        """The parser skips the body of a request that offers h2c, as curl and Java do."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        kept = [header for header in self.headers if header[0] != b"upgrade"]
        if len(kept) == len(self.headers):
            self._refuse(MalformedBody("This service is no proxy."))
            return
        lines = [b"%b %b HTTP/%b" % (method, self.url, version), *map(b":".join, kept)]
        self.parser, self._head_bytes = httptools.HttpRequestParser(self), 0
        self._feed(b"\r\n".join([*lines, b"", rest]))

    def _refuse(self, error: RequestError) -> None:
        if self._refused:
            return
        self._refused = True
        response = Problem.of(error).response("")
        headers = [*response.raw_headers, (b"connection", b"close")]
        lines = [STATUS_LINE[error.status].strip(), *map(b": ".join, headers), b"", response.body]
        if self.cycle and not self.cycle.response_complete and (self._in_head or self.pipeline):
            self.cycle.keep_alive = False  # the client would take ours for that request's answer
            return
        self.transport.write(b"\r\n".join(lines))
        if self.cycle:
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        # Closing on unread input would reset the connection, and lose the answer.
        if self.transport.can_write_eof():  # TLS can't
            self.transport.write_eof()
        self.loop.call_later(_LINGER_SECONDS, self.transport.close)

    def _close_when_idle(self) -> None:
        close = self.timeout_keep_alive_handler
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, close)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
