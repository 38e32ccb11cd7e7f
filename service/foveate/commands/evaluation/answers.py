"""Runs pictures through a model. A picture that fails is named, and left out."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from foveate.commands.job import with_progress
from foveate.commands.results import FileResult
from foveate.commands.targets import Target
from foveate.monitoring.logs import printable
from foveate.tasks.agreement import Agreement
from foveate.tasks.classify import Classify

TOP = 5
_CHUNK = 1024  # pictures whose every score is held at once


class Answer(NamedTuple):
    top: Sequence[str]
    """The first few labels, the best first."""
    score: float
    """Of the best label."""

    @property
    def label(self) -> str:
        return self.top[0]


class Version:
    """Gathers what one version of a classifier says of each picture."""

    def __init__(self, target: Target) -> None:
        assert isinstance(target.head, Classify)
        self._target, self.identity, self.head = target, target.identity, target.head
        self.answers: dict[Path, Answer] = {}
        self.errors: dict[Path, str] = {}

    def classify(self, files: Sequence[Path]) -> None:
        for _ in with_progress(self._predict(files, TOP), len(files)):
            pass

    def compare(self, other: "Version", files: Sequence[Path]) -> dict[Path, bool]:
        """Says for each picture that both versions answer whether they agree."""
        agreement = Agreement(self.head, other.head)
        agreed: dict[Path, bool] = {}
        # A softmax is judged by its best label alone, and other scores by all of them.
        every = self.head.activation != "softmax"
        with tqdm(total=2 * len(files), unit="answer", leave=False, disable=None) as bar:
            for start in range(0, len(files), _CHUNK):
                ours = self._rows(files[start : start + _CHUNK], every, bar)
                if theirs := other._rows(list(ours), every, bar):
                    sides = (np.array([rows[file] for file in theirs]) for rows in (ours, theirs))
                    agreed |= dict(zip(theirs, agreement.judge(*sides).tolist(), strict=True))
        return agreed

    def _rows(self, files: Sequence[Path], every: bool, bar: tqdm) -> dict[Path, np.ndarray]:
        """Gives each picture's scores by index. Unless `every` is set, all but the best are 0."""
        rows = {}
        for file, result in self._predict(files, max(TOP, self.head.width * every)):
            bar.update()
            indexes, _, scores = zip(*result.predictions, strict=True)
            rows[file] = np.zeros(self.head.width, np.float32)
            rows[file][list(indexes)] = scores
        return rows

    def _predict(self, files: Sequence[Path], top_k: int) -> Iterator[tuple[Path, FileResult]]:
        for file, result in _results(self._target, files, self.errors, top_k=top_k):
            _, labels, scores = zip(*result.predictions[:TOP], strict=True)
            self.answers[file] = Answer(labels, scores[0])
            yield file, result


def embed(target: Target, files: Sequence[Path]) -> dict[Path, np.ndarray]:
    results = with_progress(_results(target, files, {}), len(files))
    return {file: result.embedding for file, result in results}


def warn(message: str) -> None:
    print(printable(f"foveate: {message}"), file=sys.stderr)


def _results(
    target: Target, files: Sequence[Path], errors: dict[Path, str], **ranking: int
) -> Iterator[tuple[Path, FileResult]]:
    """Gives the results of the pictures that work, and notes the others in `errors`."""
    results = chain.from_iterable(target.results(files, **ranking))
    for file, result in zip(files, results, strict=True):
        if result.error:
            errors[file] = result.error
            warn(f"Left out {file}: {result.error}")
        else:
            yield file, result
