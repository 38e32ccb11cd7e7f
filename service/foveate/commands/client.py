"""Sends pictures to a service: a given one, or a private one that runs for this command."""

import argparse
import asyncio
import io
import json
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiohttp

from foveate import startup
from foveate.backends import devices
from foveate.commands import flags
from foveate.embedded import supervised
from foveate.errors import SetupError, one_line
from foveate.repository.manifest import Task
from foveate.repository.store import Store
from foveate.settings import Settings
from foveate.startup import DEFAULT_STYLE

_MAX_WAIT_SECONDS = 20 * 60  # a first build can take this long
_RECONNECTS = 3


class Refused(Exception):
    """One picture failed. The others may not."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help="a running service; without one, the model runs here")
    parser.add_argument("--api-key", default=os.environ.get("FOVEATE_API_KEY"), metavar="KEY")
    parser.add_argument("--model", default="", help="by default the service's own choice")
    flags.add_settings(parser, ["models", "device"])


class Client:
    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session = session
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")

    async def post(self, route: str, file: Path, query: dict[str, Any]) -> bytes:
        """Waits out a busy service. Raises SetupError for what would fail every picture."""
        try:
            data = await asyncio.to_thread(file.read_bytes)
        except OSError as error:
            raise Refused(f"{error.strerror}.") from None
        url, waited, reconnects = self._url + route, 0.0, 0
        while True:
            try:
                async with self._session.post(url, data=io.BytesIO(data), params=query) as reply:
                    body = await reply.read()
            except aiohttp.ClientError as error:
                if (reconnects := reconnects + 1) > _RECONNECTS:
                    raise SetupError(f"Can't reach {self._url}: {one_line(error)}") from None
                continue
            if reply.status == 200:
                return body
            problem = json.loads(body) if reply.content_type == "application/problem+json" else {}
            detail = problem.get("detail", f"{self._url} answered {reply.status} {reply.reason}.")
            if reply.status in (401, 403, 404, 405, 422) or problem.get("code") == "model_failed":
                raise SetupError(detail)
            pause = reply.headers.get("Retry-After", "")
            if reply.status not in (429, 503) or waited > _MAX_WAIT_SECONDS:
                raise Refused(detail)
            waited += (seconds := max(int(pause), 0.1) if pause.isdigit() else 1)
            await asyncio.sleep(seconds)


@asynccontextmanager
async def connect(url: str, api_key: str | None) -> AsyncIterator[Client]:
    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=_MAX_WAIT_SECONDS),
    ) as session:
        yield Client(session, url)


@contextmanager
def service_url(arguments: argparse.Namespace, task: Task) -> Iterator[str]:
    """A private service loads only the model that the command needs."""
    if arguments.url:
        yield arguments.url
        return
    # One user's own files: no keys, and no hurry.
    settings = Settings(**flags.given_settings(arguments), api_keys=[], request_timeout=600)
    chosen = devices.resolve(settings.device)
    settings.default_model = _local_model(settings, arguments.model, task)
    settings.workers = 1  # one client can't keep more busy
    (listener,) = startup.listen("127.0.0.1", 0, 1)
    with supervised(settings, chosen, [listener], [settings.default_model]):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def _local_model(settings: Settings, name: str, task: Task) -> str:
    if not name and task == "classify":
        return startup.prepare_models(settings)
    known = Store(settings.models).names_for(task)
    if not name and not known:
        raise SetupError(f"There is no style yet. Run `foveate add {DEFAULT_STYLE}`.")
    if name and name not in known:
        raise SetupError(
            f"{name!r} is not among the models to {task}: {', '.join(known) or 'none'}"
        )
    return name or (DEFAULT_STYLE if DEFAULT_STYLE in known else known[0])


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
