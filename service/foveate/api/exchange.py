"""One HTTP request's view of the serving core."""

from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.types import Receive, Scope

from foveate.errors import ClientLeft
from foveate.metrics import STAGES
from foveate.serving.admission import Call
from foveate.serving.pipeline import Answer
from foveate.serving.registry import ServedModel
from foveate.serving.service import Service

_SCOPE_KEY = "foveate.exchange"
_SERVER_TIMING = ", ".join(f"{stage};dur={{:.3f}}" for stage in STAGES)


class Exchange:
    def __init__(self, service: Service, scope: Scope, receive: Receive) -> None:
        self.service = service
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.record = service.request_log.begin(self.headers.get(b"x-request-id", b""))
        self._receive = receive
        scope[_SCOPE_KEY] = self

    @staticmethod
    def of(request: Request) -> "Exchange":
        exchange: Exchange = request.scope[_SCOPE_KEY]
        return exchange

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    def pick(self, name: str | None, task: str | None, version: str = "") -> ServedModel:
        """The model, if its queue has room. Ask before the upload, and again after it."""
        model = self.record.model = self.service.registry.pick(name, task, version)
        self.service.admission.check_wait(model)
        return model

    def admit(self) -> Call:
        size = int(self.headers.get(b"content-length", 0))
        # After the body, only a disconnect can be received.
        self.call = Call(self.service.admission, size, self._receive)
        return self.call

    async def chunks(self) -> AsyncIterator[bytes]:
        more = True
        while more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientLeft("The client left during the upload.")
            chunk, more = message.get("body", b""), message.get("more_body", False)
            self.call.hold(len(chunk))
            yield chunk
        self.call.uploaded = True


def server_timing(answer: Answer) -> str:
    return _SERVER_TIMING.format(*[1000 * seconds for seconds in answer.stage_seconds])
