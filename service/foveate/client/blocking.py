"""The client for plain code."""

import asyncio
import functools
import os
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import ExitStack, aclosing
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from foveate.client.asynchronous import DEFAULT_URL, TIMEOUT, AsyncClient

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_MAX_READY = 64


class _LoopThread:
    """Runs an AsyncClient on a thread, since the caller's may have a loop, as a notebook's does."""

    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="foveate-client", daemon=True)
        self._thread.start()

    def run(self, call: Coroutine[Any, Any, Value]) -> Value:
        if self._closing.is_set():
            call.close()
            raise RuntimeError("This client is closed.")
        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def stream(self, answers: AsyncGenerator[Value]) -> Generator[Value]:
        """Fetches all that are ready at once, since a trip costs as much as a request."""
        ready: asyncio.Queue[Value | None] = asyncio.Queue()
        fetched = asyncio.Event()

        async def pump() -> None:
            try:
                async with aclosing(answers):
                    async for answer in answers:
                        ready.put_nowait(answer)
                        if ready.qsize() >= _MAX_READY:
                            fetched.clear()
                            await fetched.wait()
            finally:
                ready.put_nowait(None)

        async def fetch() -> list[Value | None]:
            batch = [await ready.get(), *(ready.get_nowait() for _ in range(ready.qsize()))]
            fetched.set()
            return batch

        pumping = asyncio.run_coroutine_threadsafe(pump(), self._loop)
        try:
            while True:
                for answer in self.run(fetch()):
                    if answer is None:
                        return pumping.result()
                    yield answer
        finally:
            pumping.cancel()

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            if threading.current_thread() is not self._thread:  # the collector runs anywhere
                self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
            runner.run(self.client.close())


def _blocking(
    method: Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, Value]],
) -> Callable[Concatenate["Client", Arguments], Value]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        thread = self._thread()
        return thread.run(method(thread.client, *args, **kwargs))

    return call


def _streaming(
    method: Callable[Concatenate[AsyncClient, Arguments], AsyncGenerator[Value]],
) -> Callable[Concatenate["Client", Arguments], Generator[Value]]:
    @functools.wraps(method)
    def call(
        self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Generator[Value]:
        thread = self._thread()
        yield from thread.stream(method(thread.client, *args, **kwargs))

    return call


class Client:
    """Calls a service, and waits for the answer. Threads may share one.

    `api_key` is FOVEATE_API_KEY by default. `timeout` is the seconds that one picture may take,
    with all the waiting that a busy service asks for. `tls_ca` is a PEM file of the authorities
    to trust in place of the system's, and FOVEATE_TLS_CA by default.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float = TIMEOUT,
        tls_ca: str | os.PathLike[str] | None = None,
    ) -> None:
        self._connect = functools.partial(
            AsyncClient, url, api_key=api_key, timeout=timeout, tls_ca=tls_ca
        )
        self.url = self._connect().url
        self._lock = threading.Lock()
        # By process: a forked child has none of its parent's threads, and must leave them alone.
        self._threads: dict[int, _LoopThread] = {}
        self._owned = ExitStack()
        self._finalizer = weakref.finalize(self, _close, self._owned, os.getpid())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """This also happens when the client is collected, and when Python exits."""
        self._finalizer()

    models = _blocking(AsyncClient.models)
    labels = _blocking(AsyncClient.labels)
    classify = _blocking(AsyncClient.classify)
    embed = _blocking(AsyncClient.embed)
    stylize = _blocking(AsyncClient.stylize)
    analyze = _blocking(AsyncClient.analyze)
    classify_many = _streaming(AsyncClient.classify_many)
    embed_many = _streaming(AsyncClient.embed_many)
    stylize_many = _streaming(AsyncClient.stylize_many)
    analyze_many = _streaming(AsyncClient.analyze_many)

    def _thread(self) -> _LoopThread:
        with self._lock:
            if not self._finalizer.alive:
                raise RuntimeError("This client is closed.")
            if (process := os.getpid()) not in self._threads:
                self._threads[process] = _LoopThread(self._connect())
                self._owned.callback(self._threads[process].close)
            return self._threads[process]


def _close(owned: ExitStack, owner: int) -> None:
    if os.getpid() == owner:
        owned.close()
