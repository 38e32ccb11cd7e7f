"""Counters, gauges and histograms in memory that all of a service's processes share.

prometheus_client's own way needs a folder, which a sweep of /tmp would empty, and takes a lock for
each update. Here a process writes only its own region, so an update is one addition.
"""

import bisect
import functools
import json
import math
import mmap
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from prometheus_client import Metric
from prometheus_client.utils import floatToGoString

REGION_BYTES = 8 * 2**20
"""Half holds the numbers, and half their index. A page takes memory only once it is used."""


class Series:
    """Holds a counter's value; a gauge's value and whether it is set; or a sum and its buckets."""

    def __init__(self, numbers: "memoryview[float]", bounds: Sequence[float]) -> None:
        self._numbers = numbers
        self._bounds = *bounds, math.inf

    def inc(self, amount: float = 1) -> None:
        self._numbers[0] += amount

    def set(self, value: float) -> None:
        self._numbers[0], self._numbers[1] = value, 1

    def observe(self, value: float) -> None:
        self._numbers[1 + bisect.bisect_left(self._bounds, value)] += 1
        self._numbers[0] += value

    def observe_all(self, values: Iterable[float]) -> None:
        """Takes one step for each bucket, since a batch's values fall into few."""
        ordered, start = sorted(values), 0
        while start < len(ordered):
            bucket = bisect.bisect_left(self._bounds, ordered[start])
            end = bisect.bisect(ordered, self._bounds[bucket], start + 1)
            self._numbers[1 + bucket] += end - start
            start = end
        self._numbers[0] += sum(ordered)


Labelled = Callable[..., Series]
"""Takes a metric's label values, in order."""


class _Family(NamedTuple):
    kind: str
    text: str
    labels: Sequence[str]
    bounds: Sequence[float] = ()
    merge: Callable[[Iterable[float]], float] = sum


class _Region:
    """Holds one process's series. The index is JSON lines, and the first number is its length."""

    def __init__(self, memory: memoryview) -> None:
        self._numbers = memory[: REGION_BYTES // 2].cast("d")
        self._index = memory[REGION_BYTES // 2 :]

    def entries(self) -> Iterator[tuple[str, tuple[str, ...], "memoryview[float]"]]:
        start = 1
        for line in bytes(self._index[: int(self._numbers[0])]).splitlines():
            name, values, width = json.loads(line)
            yield name, tuple(values), self._numbers[start : start + width]
            start += width

    def add(
        self, name: str, values: tuple[str, ...], start: int, width: int
    ) -> "memoryview[float]":
        line, end = json.dumps([name, values, width]).encode() + b"\n", int(self._numbers[0])
        self._index[end : end + len(line)] = line
        self._numbers[0] = end + len(line)  # last, so that a reader never sees half a line
        return self._numbers[start : start + width]


class SeriesTable:
    """Collects for Prometheus from a file that has a region for each process."""

    def __init__(self, path: Path, process: int) -> None:
        with path.open("r+b") as file:
            memory = memoryview(mmap.mmap(file.fileno(), 0))
        starts = range(0, len(memory), REGION_BYTES)
        self._regions = [_Region(memory[start : start + REGION_BYTES]) for start in starts]
        self._own = self._regions[process]
        # A process that replaces a dead one carries its series on.
        self._known = {(name, values): numbers for name, values, numbers in self._own.entries()}
        self._next_start = 1 + sum(map(len, self._known.values()))
        self._families: dict[str, _Family] = {}
        self._adding = threading.Lock()

    @property
    def own_count(self) -> int:
        return len(self._known)

    def counter(self, name: str, text: str, *labels: str) -> Labelled:
        return self._declare(name, _Family("counter", text, labels))

    def gauge(self, name: str, text: str, *labels: str, merge: Any = max) -> Labelled:
        return self._declare(name, _Family("gauge", text, labels, merge=merge))

    def histogram(self, name: str, text: str, bounds: Sequence[float], *labels: str) -> Labelled:
        return self._declare(name, _Family("histogram", text, labels, bounds))

    def drop_gauges(self, process: int) -> None:
        for name, _, numbers in self._regions[process].entries():
            if self._families[name].kind == "gauge":
                numbers[0] = numbers[1] = 0

    def collect(self) -> Iterator[Metric]:
        found: dict[str, dict[tuple[str, ...], list[Any]]] = defaultdict(lambda: defaultdict(list))
        for region in self._regions:
            for name, values, numbers in region.entries():
                if self._families[name].kind != "gauge" or numbers[1]:
                    found[name][values].append(numbers.tolist())
        for name, series in found.items():
            family = self._families[name]
            metric = Metric(name, family.text, family.kind)
            for values, rows in series.items():
                merged = [family.merge(column) for column in zip(*rows, strict=True)]
                _add_samples(metric, family, dict(zip(family.labels, values, strict=True)), merged)
            yield metric

    def _declare(self, name: str, family: _Family) -> Labelled:
        self._families[name] = family

        @functools.cache
        def series(*values: object) -> Series:
            with self._adding:
                key, width = (name, tuple(map(str, values))), 2 + len(family.bounds)
                if key not in self._known:
                    self._known[key] = self._own.add(*key, self._next_start, width)
                    self._next_start += width
                return Series(self._known[key], family.bounds)

        return series


def _add_samples(
    metric: Metric, family: _Family, labels: dict[str, str], numbers: list[float]
) -> None:
    if family.kind == "histogram":
        for bound, count in zip([*family.bounds, math.inf], accumulate(numbers[1:]), strict=True):
            bucket = labels | {"le": floatToGoString(bound)}  # type: ignore[no-untyped-call]
            metric.add_sample(f"{metric.name}_bucket", bucket, count)
        metric.add_sample(f"{metric.name}_count", labels, count)
    suffix = {"counter": "_total", "gauge": "", "histogram": "_sum"}[family.kind]
    metric.add_sample(metric.name + suffix, labels, numbers[0])
