"""Many pictures at once: answers in the order of the pictures, and a bounded number in flight."""

import asyncio
import itertools
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from queue import SimpleQueue
from typing import Generic, TypeAlias, TypeVar

from foveate.client.pictures import Picture, hold
from foveate.errors import BoxOutside, ModelFailed, RequestError, TooManyViews

Value = TypeVar("Value")
Pictures: TypeAlias = Iterable[Picture] | AsyncIterable[Picture]
_Taken: TypeAlias = tuple[Picture, Picture | OSError]

IN_FLIGHT = 64


class Outcome(Generic[Value]):
    """What became of one picture in a stream."""

    def __init__(self, picture: Picture, result: Value | RequestError | OSError) -> None:
        self.picture = picture
        self._result = result

    @property
    def error(self) -> RequestError | OSError | None:
        """Why the service refused this picture, or why its file can't be read."""
        return self._result if isinstance(self._result, RequestError | OSError) else None

    def result(self) -> Value:
        """Raises `error` if there is one."""
        if isinstance(self._result, RequestError | OSError):
            raise self._result
        return self._result

    def __repr__(self) -> str:
        return f"Outcome({self._result!r})"


def fails_every_picture(error: Exception) -> bool:
    """Whether the fault lies with the key, the model or a parameter."""
    refused = isinstance(error, RequestError) and error.status in (401, 403, 404, 405, 422)
    if isinstance(error, BoxOutside):
        return False
    return refused or isinstance(error, ModelFailed | TooManyViews)


async def in_order(
    ask: Callable[[Picture], Awaitable[Value]], pictures: Pictures, in_flight: int
) -> AsyncGenerator[Outcome[Value]]:
    """Gives each answer as soon as it is next, even while `pictures` has nothing to give."""
    if isinstance(pictures, str | bytes | os.PathLike):
        raise TypeError("This takes many pictures, such as a list of paths, and was given one.")
    if in_flight < 1:
        raise ValueError("in_flight must be at least 1.")
    room = asyncio.Semaphore(in_flight)
    flying: asyncio.Queue[asyncio.Task[Outcome[Value]] | None] = asyncio.Queue()

    async def outcome_of(picture: Picture, held: Picture | OSError) -> Outcome[Value]:
        try:
            return Outcome(picture, held if isinstance(held, OSError) else await ask(held))
        except (RequestError, OSError) as error:
            if fails_every_picture(error):
                raise
            return Outcome(picture, error.with_traceback(None))  # which would hold the upload

    async def feed() -> None:
        try:
            async with aclosing(_read(pictures, max(1, in_flight // 4))) as source:
                async for picture, held in source:
                    await room.acquire()
                    flying.put_nowait(asyncio.create_task(outcome_of(picture, held)))
        finally:
            flying.put_nowait(None)

    feeding = asyncio.create_task(feed())
    try:
        while task := await flying.get():
            outcome = await task
            room.release()
            yield outcome
        await feeding  # raises what `pictures` raised
    finally:
        tasks = [feeding, *filter(None, (flying.get_nowait() for _ in range(flying.qsize())))]
        for each in tasks:
            each.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _take(picture: Picture) -> _Taken:
    try:
        return picture, hold(picture)
    except OSError as error:  # Pillow reads a file only when it must
        return picture, error


async def _read(pictures: Pictures, burst: int) -> AsyncGenerator[_Taken]:
    """A plain iterable may block, as a pipe does, so it is read on a thread.

    That is woken once for each `burst` of pictures: waking it for each doubles a client's CPU time.
    """
    if isinstance(pictures, AsyncIterable):
        async for picture in pictures:
            yield await asyncio.to_thread(_take, picture)
        return
    taken: asyncio.Queue[_Taken | Exception | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    go_on: SimpleQueue[bool] = SimpleQueue()

    def hand_over(item: _Taken | Exception | None) -> None:
        loop.call_soon_threadsafe(taken.put_nowait, item)

    def read(pictures: Iterable[Picture]) -> None:
        ending = None
        try:
            for count, picture in enumerate(pictures, 1):
                hand_over(_take(picture))
                if count % burst == 0 and not go_on.get():
                    return
        except Exception as error:
            ending = error
        with suppress(RuntimeError):  # the loop has closed
            hand_over(ending)

    # Python would wait for an executor's thread at exit, however long the pipe stays open.
    threading.Thread(target=read, args=[pictures], name="foveate-pictures", daemon=True).start()
    try:
        for count in itertools.count(1):
            if (item := await taken.get()) is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item
            if count % burst == 0:
                go_on.put(True)
    finally:
        go_on.put(False)
