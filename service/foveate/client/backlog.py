"""Takes pictures from the caller's iterable ahead of their use, and gives them in groups."""

import asyncio
import threading
from collections.abc import AsyncIterable, Iterable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from foveate.images.sources import Held, Picture, hold

Pictures: TypeAlias = Iterable[Picture] | AsyncIterable[Picture]


class Taken(NamedTuple):
    picture: Picture
    held: Held | OSError


class Backlog:
    """Holds up to `size` pictures. It makes no group wait for more, since a source may be slow."""

    def __init__(self, pictures: Pictures, size: int) -> None:
        self._size = size
        self._taken: list[Taken] = []
        self._loop = asyncio.get_running_loop()
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()
        self._lock = threading.Condition()
        self._ended = False
        self._error: Exception | None = None
        self._task = None
        if isinstance(pictures, AsyncIterable):
            self._task = asyncio.create_task(self._read_asynchronous(pictures))
        else:
            # A plain iterable may block, as a pipe does. Python would wait for an executor's
            # thread at exit, however long the pipe stays open.
            name = "foveate-pictures"
            threading.Thread(target=self._read, args=[pictures], name=name, daemon=True).start()

    async def next_group(self) -> list[Taken]:
        """Returns what has gathered. At the end it returns none, or raises the source's error."""
        while not (self._taken or self._ended):
            await self._filled.wait()
            self._filled.clear()
        with self._lock:
            group, self._taken = self._taken, []
            self._lock.notify()
        self._emptied.set()
        if not group and self._error:
            raise self._error
        return group

    def close(self) -> None:
        self._end(None)
        if self._task:
            self._task.cancel()

    def _read(self, pictures: Iterable[Picture]) -> None:
        try:
            for picture in pictures:
                self._add(picture)
                with self._lock:
                    self._lock.wait_for(lambda: len(self._taken) < self._size or self._ended)
                if self._ended:
                    return
        except Exception as error:
            self._end(error)
        else:
            self._end(None)

    async def _read_asynchronous(self, pictures: AsyncIterable[Picture]) -> None:
        try:
            async for picture in pictures:
                await asyncio.to_thread(self._add, picture)
                while len(self._taken) >= self._size:
                    self._emptied.clear()
                    await self._emptied.wait()
        except Exception as error:
            self._end(error)
        else:
            self._end(None)

    def _add(self, picture: Picture) -> None:
        try:
            taken = Taken(picture, hold(picture))
        except OSError as error:  # Pillow reads a file only when it must
            taken = Taken(picture, error)
        with self._lock:
            self._taken.append(taken)
            if len(self._taken) == 1:  # waking the loop for each would double a client's CPU time
                self._wake_loop()

    def _end(self, error: Exception | None) -> None:
        with self._lock:
            self._error, self._ended = error, True
            self._lock.notify()
        self._wake_loop()

    def _wake_loop(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._filled.set)
