"""HTTP to one service: the key, waiting out a busy service, and refusals as typed errors."""

import asyncio
import io
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple, TypeVar

import aiohttp
from pydantic import BaseModel, ValidationError

from foveate import errors
from foveate.errors import DeadlineExceeded, ModelFailed, RequestError, SetupError, one_line

Shape = TypeVar("Shape", bound=BaseModel)

_CONNECT_SECONDS = 10
_RECONNECTS = 3
_MIN_PAUSE_SECONDS = 0.1
_ERRORS = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, RequestError)
}


class Unreachable(SetupError):
    """Nothing answers at the URL, or what answers is not foveate."""


class Response(NamedTuple):
    url: str
    headers: Mapping[str, str]
    body: bytes

    def parse(self, shape: type[Shape]) -> Shape:
        try:
            return shape.model_validate_json(self.body)
        except ValidationError:
            raise self.foreign() from None

    def foreign(self) -> Unreachable:
        return Unreachable(f"{self.url} does not answer as foveate does.")


class Connection:
    """Opens on first use, and then belongs to that event loop."""

    def __init__(self, url: str, api_key: str | None, timeout: float) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        if self._session:
            await self._session.close()

    async def request(self, route: str, file: bytes | None = None, **query: object) -> Response:
        """Posts `file` if there is one. Parameters that are None are left out."""
        given = {name: str(value) for name, value in query.items() if value is not None}
        deadline = asyncio.get_running_loop().time() + self._timeout
        try:
            async with asyncio.timeout_at(deadline):
                while True:
                    reply, body = await self._send(route, file, given)
                    if reply.status == 200:
                        return Response(self.url, reply.headers, body)
                    error, pause = self._refusal(reply, body), _pause(reply)
                    busy = reply.status in (429, 503) and not isinstance(error, ModelFailed)
                    if not busy or asyncio.get_running_loop().time() + pause >= deadline:
                        raise error
                    await asyncio.sleep(pause)
        except TimeoutError:
            raise DeadlineExceeded(f"{self.url} gave no answer in {self._timeout:g} s.") from None

    async def _send(
        self, route: str, file: bytes | None, query: dict[str, str]
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        if self._closed:
            raise RuntimeError("This client is closed.")
        self._session = self._session or aiohttp.ClientSession(
            headers=self._headers,
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        )
        send = self._session.get if file is None else self._session.post
        # A kept connection may have been closed at the other end, and asking twice does no harm.
        for _ in range(1 + _RECONNECTS):
            try:
                data = None if file is None else io.BytesIO(file)
                async with send(self.url + route, data=data, params=query) as reply:
                    return reply, await reply.read()
            except aiohttp.ClientError as error:
                cause = one_line(error)
        raise Unreachable(f"Can't reach {self.url}: {cause}")

    def _refusal(self, reply: aiohttp.ClientResponse, body: bytes) -> RequestError:
        """A plain RequestError if the code is new to us, or if a proxy answered."""
        problem = json.loads(body) if reply.content_type == "application/problem+json" else {}
        code = problem.get("code", "http_error")
        detail = problem.get("detail", f"{self.url} answered {reply.status} {reply.reason}.")
        error = _ERRORS.get(code, RequestError)(detail)
        error.status, error.code = reply.status, code
        return error


def _pause(reply: aiohttp.ClientResponse) -> float:
    """`Retry-After` holds either seconds or a date."""
    asked = reply.headers.get("Retry-After", "")
    seconds = float(asked) if asked.isdecimal() else 1
    with suppress(ValueError):
        seconds = parsedate_to_datetime(asked).timestamp() - time.time()
    return max(seconds, _MIN_PAUSE_SECONDS)
