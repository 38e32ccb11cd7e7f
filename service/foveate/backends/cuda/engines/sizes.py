"""Gives a model that has one engine its other batch sizes, while it serves."""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

from foveate.errors import one_line

PART, BUILDING = "batch_sizes", "Still building"
_one_at_a_time = threading.Lock()  # a build takes cores and GPU memory from the requests


class _Model(Protocol):
    fallbacks: dict[str, str]


Model = TypeVar("Model", bound=_Model)


def build_order(sizes: Sequence[int], max_batch: int | None) -> list[int]:
    """Puts the smallest size first, as the likeliest to fit, and then the largest, for speed."""
    smallest, *others = sorted({min(size, max_batch or size) for size in sizes})
    return [smallest, *reversed(others)]


class OtherSizes(Generic[Model]):
    """Builds the missing sizes. It holds the model weakly, so a build never keeps one loaded."""

    def __init__(
        self,
        model: Model,
        sizes: Sequence[int],
        build: Callable[[int], None],
        add: Callable[[Model, int], None],
        closed: threading.Event,
    ) -> None:
        self._model = weakref.ref(model)
        self._missing = list(sizes)
        self._failed: dict[int, str] = {}
        self._build, self._add, self._closed = build, add, closed

    def start(self, is_built: Callable[[int], bool]) -> None:
        """Adds the sizes that are built before it returns, and the rest in the background."""
        for size in list(filter(is_built, self._missing)):
            self._add_size(size, build=False)
        if self._missing:
            self._report()
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        with _one_at_a_time:
            while self._missing and self._model() and not self._closed.is_set():
                self._add_size(self._missing[0], build=True)

    def _add_size(self, size: int, build: bool) -> None:
        try:
            if build:
                self._build(size)
            if model := self._model():
                self._add(model, size)
        except Exception as error:  # whatever it was, the sizes that the model has still serve
            self._failed[size] = one_line(error)
        self._missing.remove(size)
        self._report()

    def _report(self) -> None:
        notes = [f"No engine for batches of {size}: {why}" for size, why in self._failed.items()]
        if self._missing:
            sizes = ", ".join(map(str, sorted(self._missing)))
            notes.insert(0, f"{BUILDING} engines for batches of {sizes}")
        if model := self._model():
            others = {part: why for part, why in model.fallbacks.items() if part != PART}
            # Replaced, never changed: another thread reads it.
            model.fallbacks = others | ({PART: ". ".join(notes)} if notes else {})
