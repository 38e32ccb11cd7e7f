"""Cuts a caller's pictures into batches, and makes none wait for a source that is slow."""

import math
import threading
from collections.abc import Callable, Iterator

from foveate.library.pictures import Item
from foveate.library.staging import BATCH_BYTES

_GATHER = 16  # for each batch in flight, this many pictures must wait before another one starts


class Listed:
    """Cuts pictures that are all there already, such as a list's, into equal batches."""

    def __init__(self, items: Iterator[Item], count: int, batch: int, batches: int) -> None:
        self._items, self._batch = items, min(batch, math.ceil(count / batches))

    def next_batch(self, in_flight: int) -> list[Item] | None:
        """Gives None at the end."""
        batch, size = [], 0
        for item in self._items:
            batch.append(item)
            size += item[2]
            if len(batch) >= self._batch or size >= BATCH_BYTES:
                break
        return batch or None

    def close(self) -> None:
        """It has no thread to stop."""


class Streamed:
    """Reads an iterator on a thread, since it may block, as a pipe or a camera does."""

    def __init__(self, items: Iterator[Item], batch: int, wake: Callable[[], None]) -> None:
        self._batch, self._wake = batch, wake
        self._lock = threading.Lock()  # it is quicker to enter than its Condition is
        self._room = threading.Condition(self._lock)
        self._items: list[Item] = []
        self._bytes, self._wanted = 0, 1
        self._ended = False
        self._error: BaseException | None = None
        # A daemon, or Python would wait for it at exit, however long a pipe stays open.
        name = "foveate-pictures"
        self._reader = threading.Thread(target=self._read, args=[items], name=name, daemon=True)

    def next_batch(self, in_flight: int) -> list[Item] | None:
        """Gives an empty list if too few have come, and calls `wake` when they have.

        It gives None at the end. The iterator's error is raised after all that came before it.
        """
        if not self._reader.ident:  # only now is the caller sure to `close`, even after Ctrl-C
            self._reader.start()
        with self._lock:
            self._wanted = max(1, in_flight * _GATHER)
            if self._ended and not self._items:
                if self._error and not in_flight:
                    raise self._error
                return None
            if len(self._items) < self._wanted and not (self._ended or self._is_full()):
                return []
            batch, self._items, self._bytes = self._items, [], 0
            self._room.notify()
            return batch

    def close(self) -> None:
        with self._lock:
            self._ended = True
            self._room.notify()

    def _is_full(self) -> bool:
        return len(self._items) >= self._batch or self._bytes >= BATCH_BYTES

    def _read(self, items: Iterator[Item]) -> None:
        try:
            for item in items:
                with self._lock:
                    self._items.append(item)
                    self._bytes += item[2]
                    if (full := self._is_full()) or len(self._items) == self._wanted:
                        self._wake()
                    if full:
                        self._room.wait_for(lambda: self._ended or not self._items)
                    if self._ended:
                        return
        except BaseException as error:
            self._error = error
        self.close()
        self._wake()
