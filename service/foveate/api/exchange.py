"""One HTTP request's view of the serving core."""

import weakref
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from foveate.api.inflate import inflate
from foveate.api.schemas import ModelQuery
from foveate.errors import ClientLeft, RequestError
from foveate.lifecycle.leases import ServedModel
from foveate.monitoring.metrics import STAGES
from foveate.serving.admission import Call
from foveate.serving.inference import InferResult
from foveate.serving.service import Service

_SCOPE_KEY = "foveate.exchange"
_SERVER_TIMING = ", ".join(f"{stage};dur=%.3f" for stage in STAGES).encode()


class Exchange:
    def __init__(self, service: Service, scope: Scope, receive: Receive) -> None:
        self.service = service
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.record = service.request_log.begin(self.headers.get(b"x-request-id", b""))
        self.size = int(self.headers.get(b"content-length", 0))
        self._receive = receive
        scope[_SCOPE_KEY] = weakref.ref(self)  # `receive` holds the scope, and would make a cycle

    @staticmethod
    def of(request: Request) -> "Exchange":
        exchange: Exchange = request.scope[_SCOPE_KEY]()
        return exchange

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    def resolve(self, name: str | None, task: str | None, version: str = "") -> ServedModel:
        """Returns the model, if its queue has room. A second call only checks the queue again."""
        model = self.service.registry.resolve(self.record.resolved, name, task, version)
        self.service.admission.check_wait(model)
        return model

    def expect(self, query: ModelQuery, task: str) -> None:
        """Leases the model before the upload, and refuses now what would be refused after it."""
        try:
            self.resolve(query.model, task, query.version)
        except RequestError:
            if query.model:  # or else the body may name another
                raise

    def admit(self) -> Call:
        # After the body, only a disconnect can be received.
        self.call = Call(self.service.admission, self.record, self.size, self._receive)
        return self.call

    def chunks(self) -> AsyncIterator[bytes]:
        """Yields the body, inflated if it came compressed. It counts against the limits."""
        if b"content-encoding" not in self.headers:
            return self._received()
        encoding = self.header(b"content-encoding").strip().lower()
        return self._received() if encoding in ("", "identity") else self._inflated(encoding)

    async def all_chunks(self) -> list[bytes]:
        if b"content-encoding" in self.headers:
            return [chunk async for chunk in self.chunks()]
        chunks = []
        while not self.call.uploaded:
            chunks.append(await self._next_chunk(hold=True))
        return chunks

    async def _received(self, hold: bool = True) -> AsyncIterator[bytes]:
        while not self.call.uploaded:
            yield await self._next_chunk(hold)

    async def _next_chunk(self, hold: bool) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientLeft("The client left during the upload.")
        chunk: bytes = message.get("body", b"")
        if hold:
            self.call.hold(len(chunk))
        self.call.uploaded = not message.get("more_body", False)
        return chunk

    async def _inflated(self, encoding: str) -> AsyncIterator[bytes]:
        async for piece in inflate(self._received(hold=False), encoding):
            self.call.hold(len(piece))
            yield piece


class Reply(Response):
    """Sends a body that is written already. Starlette's own set-up costs a twentieth of a photo."""

    status_code, background = 200, None

    def __init__(
        self, body: bytes, *headers: tuple[bytes, bytes], media_type: bytes = b"application/json"
    ) -> None:
        self.body = body
        length = b"content-length", b"%d" % len(body)
        self.raw_headers = [*headers, length, (b"content-type", media_type)]


def server_timing(result: InferResult) -> tuple[bytes, bytes]:
    return b"server-timing", _SERVER_TIMING % tuple([1000 * each for each in result.stage_seconds])
