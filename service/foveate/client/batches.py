"""Sends a stream's small files several to a request, since a request costs more than its file."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic

from pydantic import BaseModel, ValidationError

from foveate.client import bodies
from foveate.client.connection import Connection, Query, Refusal, Shape, Unreachable
from foveate.client.reading import Loaded
from foveate.client.streams import MAX_GROUP, Fault, each_alone
from foveate.errors import DeadlineExceeded, RequestError

_MAX_FILE_BYTES = 512 * 1024
_QUICK_SECONDS = 2


class _Batch(BaseModel, extra="allow"):
    """Its other fields, such as `model`, hold for every result."""

    results: list[dict[str, Any]]


class Batcher(Generic[Shape]):
    """Uses a route's `/batch` form while the service answers quickly.

    A batch has the time limit of one request, which a slow model would miss. So a stream begins
    with lone pictures, and returns to them after a slow answer. A batch gets one try. If it is
    refused, its pictures go alone, and each meets the retries and errors of a lone request.
    """

    def __init__(
        self,
        connection: Connection,
        route: str,
        query: Query,
        shape: type[Shape],
        ask_alone: Callable[[Loaded], Awaitable[Shape]],
    ) -> None:
        self._connection = connection
        self._route, self._query, self._shape = f"{route}/batch", query, shape
        self._ask_alone = ask_alone
        self._is_quick = False
        self._max_files = MAX_GROUP

    async def ask(self, pictures: Sequence[Loaded]) -> list[Shape | Fault]:
        small = {
            place: file
            for place, file in enumerate(pictures)
            if isinstance(file, bytes) and len(file) <= _MAX_FILE_BYTES
        }
        places = list(small)[: self._max_files] if self._is_quick and len(small) > 1 else []
        others = [file for place, file in enumerate(pictures) if place not in places]
        start = time.monotonic()
        batched, alone = await asyncio.gather(
            self._ask_together([small[place] for place in places]),
            each_alone(self._ask_alone, others),
        )
        self._is_quick = time.monotonic() - start < _QUICK_SECONDS
        return [(batched if place in places else alone).pop(0) for place in range(len(pictures))]

    async def _ask_together(self, files: list[bytes]) -> list[Shape | Fault]:
        if not files:
            return []
        deadline = time.monotonic() + self._connection.timeout
        try:
            response = await self._connection.try_once(self._route, self._query, bodies.form(files))
            batch = response.parse(_Batch)
            shared = {**(batch.model_extra or {}), "digest": response.digest}
            return [
                Refusal(**result["error"]).error()
                if "error" in result
                else self._shape.model_validate(result | shared)
                for result in batch.results
            ]
        except (RequestError, Unreachable, ValidationError) as error:
            if isinstance(error, DeadlineExceeded) and time.monotonic() >= deadline:
                return [error] * len(files)  # they have had all their time
            if isinstance(error, RequestError) and error.status < 500 and error.status != 429:
                self._max_files = len(files) // 2  # as for `max_files`, or a proxy's limit
        return await each_alone(self._ask_alone, files)
