"""Counts what each version answers, so that a change in it can be seen."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from foveate.core.models import ModelKey
from foveate.monitoring.metrics import Metrics
from foveate.monitoring.series import Series

_OTHER = "(other)"
_FIRST_LABELS = 100  # for each version
_OFTEN, _AMONG = 100, 1000  # a later label is named once it has so many of the unnamed answers
_MAX_SERIES = 10_000  # for all versions since the start, whose series can't be taken back
_MAX_LENGTH = 100


class _Labels:
    """Decides which of one version's labels have a series of their own."""

    def __init__(self) -> None:
        self.named: dict[str, Series] = {}
        self._recent: Counter[str] = Counter()
        self._answers = 0

    def earns_name(self, label: str) -> bool:
        """Notes an answer with a label that has none. A shift to it must not hide in the rest."""
        if self._answers % _AMONG == 0:
            self._recent.clear()
        self._answers += 1
        self._recent[label] += 1
        return len(self.named) < _FIRST_LABELS or self._recent[label] >= _OFTEN


class Predictions:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._labels: dict[ModelKey, _Labels] = defaultdict(_Labels)

    def count(self, key: ModelKey, labels: Sequence[str], scores: Sequence[float]) -> None:
        named = self._labels[key].named
        for label in labels:
            (named.get(label) or self._series(key, label)).inc()
        self._metrics.best_score(key.name, key.version).observe_all(scores)

    def _series(self, key: ModelKey, label: str) -> Series:
        metrics, labels = self._metrics, self._labels[key]
        if not labels.earns_name(label) or metrics.series_count >= _MAX_SERIES:
            return metrics.predictions(key.name, key.version, _OTHER)
        labels.named[label] = metrics.predictions(key.name, key.version, label[:_MAX_LENGTH])
        return labels.named[label]
