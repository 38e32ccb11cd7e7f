"""Many pictures at once: answers in the order of the pictures, and a bounded number in flight."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import closing
from typing import Generic, TypeAlias, TypeVar

from foveate.client.backlog import Backlog, Pictures, Taken
from foveate.client.reading import GroupReader, Loaded
from foveate.client.window import Window
from foveate.errors import BoxOutside, ModelFailed, RequestError, TooManyViews
from foveate.images.sources import Picture, is_one_picture

Value = TypeVar("Value")
Fault: TypeAlias = RequestError | OSError
AskGroup = Callable[[Sequence[Loaded]], Awaitable[list[Value | Fault]]]

_USUAL_IN_FLIGHT = 128
MAX_GROUP = 16
"""A stream reads and sends up to this many pictures in one step."""


class Outcome(Generic[Value]):
    """Holds one picture of a stream, with its result or its error."""

    def __init__(self, picture: Picture, result: Value | Fault) -> None:
        self.picture = picture
        self._result = result

    @property
    def error(self) -> Fault | None:
        """Says why the service refused this picture, or why its file can't be read."""
        return self._result if isinstance(self._result, Fault) else None

    def result(self) -> Value:
        """Raises `error` if there is one."""
        if isinstance(self._result, Fault):
            raise self._result
        return self._result

    def __repr__(self) -> str:
        return f"Outcome({self._result!r})"


def fails_every_picture(error: Exception) -> bool:
    """Says whether the fault lies with the key, the model or a parameter."""
    refused = isinstance(error, RequestError) and error.status in (401, 403, 404, 405, 422)
    if isinstance(error, BoxOutside):
        return False
    return refused or isinstance(error, ModelFailed | TooManyViews)


async def each_alone(
    ask: Callable[[Loaded], Awaitable[Value]], pictures: Sequence[Loaded]
) -> list[Value | Fault]:
    """Makes a request for each picture, all at once, and returns each one's reply or fault."""
    results = await asyncio.gather(*map(ask, pictures), return_exceptions=True)
    answers: list[Value | Fault] = []
    for result in results:
        if isinstance(result, Fault):
            result.__traceback__ = None  # it would hold the upload
        elif isinstance(result, BaseException):
            raise result
        answers.append(result)
    return answers


async def in_order(
    ask: AskGroup[Value], pictures: Pictures, in_flight: int | None, usual: int = _USUAL_IN_FLIGHT
) -> AsyncGenerator[Outcome[Value]]:
    """Gives each answer as soon as it is next, even while `pictures` has nothing to give.

    With no `in_flight`, the window begins at `usual` pictures and grows with the service's speed.
    """
    if is_one_picture(pictures):
        raise TypeError("This takes many pictures, such as a list of paths, and was given one.")
    if (size := usual if in_flight is None else in_flight) < 1:
        raise ValueError("in_flight must be at least 1.")
    reader, window = GroupReader(), Window(size, grows=in_flight is None)
    flying: asyncio.Queue[asyncio.Task[list[Outcome[Value]]] | None] = asyncio.Queue()

    async def feed() -> None:
        try:
            with closing(Backlog(pictures, min(MAX_GROUP, max(1, size // 4)))) as backlog:
                while group := await backlog.next_group():
                    await window.enter(len(group))
                    flying.put_nowait(asyncio.create_task(_outcomes_of(ask, reader, group)))
        finally:
            flying.put_nowait(None)

    feeding = asyncio.create_task(feed())
    try:
        while task := await flying.get():
            for outcome in await task:
                if outcome.error and fails_every_picture(outcome.error):
                    raise outcome.error
                window.leave()
                yield outcome
        await feeding  # raises what `pictures` raised
    finally:
        reader.close()
        tasks = [feeding, *filter(None, (flying.get_nowait() for _ in range(flying.qsize())))]
        for each in tasks:
            each.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _outcomes_of(
    ask: AskGroup[Value], reader: GroupReader, group: list[Taken]
) -> list[Outcome[Value]]:
    files = await reader.read(group)
    answers = iter(await ask([file for file in files if not isinstance(file, OSError)]))
    return [
        Outcome(picture, file if isinstance(file, OSError) else next(answers))
        for (picture, _), file in zip(group, files, strict=True)
    ]
