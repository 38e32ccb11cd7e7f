"""A pool of threads whose caller may be interrupted at any moment.

`concurrent.futures` takes its locks in Python, so Ctrl-C can leave one held, and the program would
then hang. A `SimpleQueue` has no such moment.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class SimpleFuture(Generic[Value]):
    """Holds some work, and then its result. `on_done` is called on the thread that ran it."""

    def __init__(self, work: Callable[[], Value], on_done: Callable[[], None]) -> None:
        self._work, self._on_done = work, on_done
        self._error: BaseException | None = None
        self.is_done = False

    def run(self) -> None:
        try:
            self._value = self._work()
        except BaseException as error:
            self._error = error
        self.is_done = True
        self._on_done()

    def result(self) -> Value:
        """Gives what the work returned, or raises what it did. It must be done."""
        if self._error:
            raise self._error
        return self._value


class SimplePool:
    def __init__(self, count: int, name: str) -> None:
        self._waiting: SimpleQueue[SimpleFuture[Any] | None] = SimpleQueue()
        self._threads = [
            threading.Thread(target=self._serve, name=name, daemon=True) for _ in range(count)
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, work: Callable[[], Value], on_done: Callable[[], None]) -> SimpleFuture[Value]:
        self._waiting.put(future := SimpleFuture(work, on_done))
        return future

    def close(self) -> None:
        """Waits for the work that has been submitted. Any later work never runs."""
        for _ in self._threads:
            self._waiting.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while future := self._waiting.get():
            future.run()
            del future  # or an idle thread would keep its pictures
