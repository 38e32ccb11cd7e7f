"""Sends pictures to a service: a given one, or a private one that runs for this command."""

import argparse
import asyncio
import json
import os
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiohttp

from foveate import startup
from foveate.backends import devices
from foveate.commands import flags
from foveate.errors import SetupError, one_line
from foveate.settings import Settings
from foveate.supervisor import Supervisor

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
        self._url = url.rstrip("/") if "://" in url else f"http://{url}"

    async def post(self, route: str, file: Path, query: dict[str, Any]) -> bytes:
        """Waits out a busy service. Raises SetupError for what would fail every picture."""
        try:
            data = await asyncio.to_thread(file.read_bytes)
        except OSError as error:
            raise Refused(f"{error.strerror}.") from None
        waited, reconnects = 0.0, 0
        while True:
            try:
                async with self._session.post(self._url + route, data=data, params=query) as reply:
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
    ) as session:
        yield Client(session, url)


@contextmanager
def service_url(arguments: argparse.Namespace, model: str | None) -> Iterator[str]:
    """A private service loads only `model`, by default the classifier."""
    if arguments.url:
        yield arguments.url
        return
    # One user's own files: no keys, and no hurry.
    settings = Settings(**flags.given_settings(arguments), api_keys=[], request_timeout=600)
    chosen = devices.resolve(settings.device)
    settings.workers = startup.count_front_ends(chosen)
    listeners = startup.listen("127.0.0.1", 0, settings.workers)
    settings.default_model = model or startup.prepare_models(settings)
    supervisor = Supervisor(settings, chosen, listeners)
    ready: Future[str] = Future()

    def supervise() -> None:
        try:
            with supervisor:
                supervisor.rendezvous.want(str(settings.default_model))
                supervisor.watch(ready.set_result)
        except Exception as error:
            ready.set_exception(error)

    thread = threading.Thread(target=supervise)
    thread.start()
    try:
        ready.result()
        yield f"http://127.0.0.1:{listeners[0].getsockname()[1]}"
    finally:
        supervisor.stopping.set()
        thread.join()
