"""HTTP to one service: waiting out a busy or absent one, and refusals as typed errors."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import aiohttp
from pydantic import BaseModel, ValidationError

from foveate import errors
from foveate.client import bodies
from foveate.client.address import Address
from foveate.client.large_files import FilePayload
from foveate.client.reading import LargeFile, Loaded
from foveate.client.replies import AnyReply
from foveate.errors import DeadlineExceeded, ModelFailed, RequestError, SetupError, one_line
from foveate.images.sources import Bitmap

Shape = TypeVar("Shape", bound=BaseModel)
Query: TypeAlias = Mapping[str, object]
"""An option is left out if it is None, and repeated if it is a list."""

_CONNECT_SECONDS = 10
_RECONNECTS = 3
_SENDING_THREADS = 32
_MIN_PAUSE_SECONDS = 0.1
_OUTAGE_SECONDS = 30
_OUTAGE_PAUSE_SECONDS = 0.5
_ERRORS = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, RequestError)
}


class Unreachable(SetupError):
    """Nothing answers at the URL, or what answers is not foveate."""


class Refusal(BaseModel):
    status: int = 0
    code: str
    detail: str

    def error(self) -> RequestError:
        """Returns the class that has its code, or a plain RequestError if the code is new to us."""
        error = _ERRORS.get(self.code, RequestError)(self.detail)
        error.status, error.code = self.status, self.code
        return error


class Response(NamedTuple):
    url: str
    headers: Mapping[str, str]
    body: bytes

    def parse(self, shape: type[Shape]) -> Shape:
        try:
            return shape.model_validate_json(self.body)
        except ValidationError:
            raise self.foreign() from None

    def reply(self, shape: type[AnyReply]) -> AnyReply:
        reply = self.parse(shape)
        reply.digest = self.digest
        return reply

    @property
    def digest(self) -> str | None:
        return self.headers.get("X-Model-Digest")

    def foreign(self) -> Unreachable:
        return Unreachable(f"{self.url} does not answer as foveate does.")


class Connection:
    """Opens on first use, and then belongs to that event loop."""

    def __init__(self, address: Address, timeout: float) -> None:
        self.url = address.url
        self._address = address
        self._has_answered = False
        self.timeout = timeout
        self._session: aiohttp.ClientSession | None = None
        self._senders = ThreadPoolExecutor(_SENDING_THREADS, "foveate-send")
        self._closed = False
        self._refused_bytes = math.inf
        """The service or a proxy has refused uncompressed pixels of this size."""

    async def close(self) -> None:
        self._closed = True
        if self._session:
            await self._session.close()
        self._senders.shutdown(wait=False)

    async def get(self, route: str, query: Query) -> Response:
        async with self._time_limit() as deadline:
            return await self._insist(route, query, None, deadline)

    async def post(self, route: str, query: Query, picture: Loaded) -> Response:
        """Compresses pixels only once they prove too large, since the limit is the service's."""
        async with self._time_limit() as deadline:
            if not isinstance(picture, Bitmap):
                return await self._insist(route, query, picture, deadline)
            if (size := len(picture.uncompressed)) < self._refused_bytes:
                try:
                    return await self._insist(route, query, picture.uncompressed, deadline)
                except RequestError as error:
                    if error.status != 413 or error.code not in ("body_too_large", "http_error"):
                        raise
                    self._refused_bytes = min(size, self._refused_bytes)
            compressed = await asyncio.to_thread(picture.compressed)
            return await self._insist(route, query, compressed, deadline)

    async def try_once(self, route: str, query: Query, body: bodies.Body) -> Response:
        """Posts a body, and does not wait for a service that is busy."""
        async with self._time_limit():
            reply, answer = await self._send(route, query, body)
        if reply.status != 200:
            raise self._refusal(reply, answer)
        return Response(self.url, reply.headers, answer)

    @asynccontextmanager
    async def _time_limit(self) -> AsyncIterator[float]:
        deadline = asyncio.get_running_loop().time() + self.timeout
        try:
            async with asyncio.timeout_at(deadline):
                yield deadline
        except TimeoutError:
            raise DeadlineExceeded(f"{self.url} gave no answer in {self.timeout:g} s.") from None

    async def _insist(
        self, route: str, query: Query, file: bytes | LargeFile | None, deadline: float
    ) -> Response:
        """Waits for a busy service until `deadline`, and a while for one that has gone away."""
        outage_ends, upload = math.inf, bodies.raw(file) if isinstance(file, bytes) else file
        while True:
            error: RequestError | Unreachable
            try:
                reply, body = await self._send(route, query, upload)
            except Unreachable as unreachable:
                error, pause = unreachable, _OUTAGE_PAUSE_SECONDS
            else:
                if reply.status == 200:
                    self._has_answered = True
                    return Response(self.url, reply.headers, body)
                error, pause = self._refusal(reply, body), _pause(reply)
            now = asyncio.get_running_loop().time()
            if _is_busy(error):
                outage_ends = math.inf
            elif _is_outage(error) and self._has_answered:  # or else the URL may be wrong
                outage_ends = min(outage_ends, now + _OUTAGE_SECONDS)
            else:
                raise error
            if now + pause >= min(deadline, outage_ends):
                raise error
            await asyncio.sleep(pause)

    async def _send(
        self, route: str, query: Query, body: bodies.Body | LargeFile | None
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        if self._closed:
            raise RuntimeError("This client is closed.")
        self._session = self._session or aiohttp.ClientSession(
            headers=self._address.headers,
            connector=aiohttp.TCPConnector(limit=0, ssl=self._address.tls),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        )
        send = self._session.get if body is None else self._session.post
        given = [
            (name, str(value))
            for name, values in query.items()
            for value in (values if isinstance(values, list) else [values])
            if value is not None
        ]
        # A kept connection may have been closed at the other end, and asking twice does no harm.
        for attempt in range(1 + _RECONNECTS):
            # TLS needs the bytes. After a failure, reading them shows whether the file is at fault.
            if isinstance(body, LargeFile) and (attempt or self.url.startswith("https:")):
                body = bodies.raw(await asyncio.to_thread(Path(body.path).read_bytes))
            try:
                data = self._payload(body) if body else None
                async with send(self.url + route, data=data, params=given) as reply:
                    return reply, await reply.read()
            except aiohttp.ClientConnectorCertificateError as error:
                raise Unreachable(
                    f"Can't trust {self.url}: {one_line(error.certificate_error)}. For a private "
                    "authority, name its certificate with --tls-ca, tls_ca= or FOVEATE_TLS_CA."
                ) from None
            except aiohttp.ClientError as error:
                cause = one_line(error)
        raise Unreachable(f"Can't reach {self.url}: {cause}")

    def _payload(self, body: bodies.Body | LargeFile) -> aiohttp.Payload:
        if isinstance(body, LargeFile):
            return FilePayload(body, self._senders)
        return bodies.BodyPayload(body)

    def _refusal(self, reply: aiohttp.ClientResponse, body: bytes) -> RequestError:
        try:
            refusal = Refusal.model_validate_json(body)
        except ValidationError:  # a proxy answered
            detail = f"{self.url} answered {reply.status} {reply.reason}."
            refusal = Refusal(code="http_error", detail=detail)
        refusal.status = reply.status
        return refusal.error()


def _is_busy(error: RequestError | Unreachable) -> bool:
    return not isinstance(error, Unreachable | ModelFailed) and error.status in (429, 503)


def _is_outage(error: RequestError | Unreachable) -> bool:
    return isinstance(error, Unreachable) or error.status in (408, 502, 504)


def _pause(reply: aiohttp.ClientResponse) -> float:
    """`Retry-After` holds either seconds or a date."""
    asked = reply.headers.get("Retry-After", "")
    seconds = float(asked) if asked.isdecimal() else 1
    with suppress(ValueError):
        seconds = parsedate_to_datetime(asked).timestamp() - time.time()
    return max(seconds, _MIN_PAUSE_SECONDS)
