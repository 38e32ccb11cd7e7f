"""What surrounds every request: its id, the key check, errors, metrics and the log."""

import functools
import hmac
import itertools
import logging
import re
import secrets
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foveate.api.admission import MODEL_KEY
from foveate.api.context import SCOPE_KEY, Context
from foveate.api.problems import Problem
from foveate.errors import InternalError, Overloaded, RequestError, Unauthorized

_OPEN = re.compile(r"/(healthz|readyz|metrics|docs|openapi\.json|page/.*|v2/health/\w+)?")
_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,128}")

log = logging.getLogger(__name__)


class Envelope:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._context = context
        self._keys = [key.encode() for key in context.settings.api_keys]
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count())
        # Looking a series up costs more than adding to it.
        self._requests = functools.cache(context.metrics.requests.labels)
        self._seconds = functools.cache(context.metrics.request_seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        scope[SCOPE_KEY] = self._context
        start = time.monotonic()
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id", b"")
        request_id = given.decode() if _REQUEST_ID.fullmatch(given) else next(self._ids)
        refusal: RequestError | None = None

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
                self._record(
                    scope, message["status"], time.monotonic() - start, request_id, refusal
                )
            await send(message)

        try:
            if self._keys and not _OPEN.fullmatch(scope["path"]):
                self._check_key(headers.get(b"authorization", b""))
            return await self._app(scope, receive, send_and_count)
        except RequestError as error:
            # Its traceback holds the upload, and would hold it in a cycle.
            refusal = type(error)(str(error))
        except Exception:
            log.exception("Unhandled error", extra={"request_id": request_id})
            refusal = InternalError(f"The service has a bug. Its log has more, at {request_id}.")
        return await Problem.of(refusal).response(scope["path"])(scope, receive, send_and_count)

    def _check_key(self, authorization: bytes) -> None:
        scheme, _, token = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            raise Unauthorized("Send an API key in the header `Authorization: Bearer KEY`.")
        if not sum(hmac.compare_digest(token.strip(), key) for key in self._keys):
            raise Unauthorized("The API key is wrong.")

    def _record(
        self, scope: Scope, status: int, seconds: float, request_id: str, refusal: Exception | None
    ) -> None:
        # The route's pattern, never the path: no label takes a value from a client.
        route = getattr(scope.get("route"), "path", "other")
        self._requests(route, scope.get(MODEL_KEY, ""), status).inc()
        self._seconds(route).observe(seconds)
        # Logging each refusal of an overload would add to it.
        if self._context.settings.access_log or (refusal and not isinstance(refusal, Overloaded)):
            line = f"{scope['method']} {route} {status} {seconds * 1000:.1f} ms {refusal or ''}"
            log.info("%s", line.rstrip(), extra={"request_id": request_id})
