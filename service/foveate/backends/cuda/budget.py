"""Keeps all other work off the GPU while a CUDA graph is captured."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Budget:
    """Another thread's CUDA calls can spoil a capture, so all work on the GPU shares this lock."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._sharers: list[int] = []
        self._capturing = threading.Lock()

    @contextmanager
    def part(self) -> Iterator[None]:
        """Waits for any capture, unless this thread shares the lock already."""
        thread = threading.get_ident()
        with self._changed:
            while self._capturing.locked() and thread not in self._sharers:
                self._changed.wait()
            self._sharers.append(thread)
        try:
            yield
        finally:
            with self._changed:
                self._sharers.remove(thread)
                if self._capturing.locked():
                    self._changed.notify_all()

    @contextmanager
    def all(self) -> Iterator[None]:
        """Waits until no thread shares the lock, and lets none in meanwhile."""
        try:
            with self._capturing:
                with self._changed:
                    self._changed.wait_for(lambda: not self._sharers)
                yield
        finally:
            with self._changed:
                self._changed.notify_all()
