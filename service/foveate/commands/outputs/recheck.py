"""Tells whether a model made an output that has no record, by running some of its files again."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from foveate.commands import archives, walk
from foveate.commands.results import FileResult

Ask = Callable[[Iterable[walk.File]], Iterable[list[FileResult]]]

_FILES = 16
# Another precision or another JPEG decoder moves most results by less than these.
_MAX_LOG_ODDS, _MAX_RELATIVE = 0.35, 0.1


def differing(sample: Sequence[FileResult], written: float, ask: Ask) -> list[str]:
    """Names the files that now get another result, unless at least as many get the same.

    A file that has gone, or that differs and was changed after the time `written`, does not count.
    """
    earlier = {result.file: result for result in sample}
    files = {str(file): file for file in islice(_still_there(earlier), _FILES)}
    same, different = 0, []
    for result in chain.from_iterable(ask(files.values())):
        if not result.error and _alike(earlier[result.file], result):
            same += 1
        elif not result.error and _changed_at(files[result.file]) <= written:
            different.append(result.file)
    return different if len(different) > same else []


def _still_there(names: Iterable[str]) -> Iterator[walk.File]:
    packed: dict[str, set[str]] = {}
    for name in names:
        if os.path.isfile(name):  # noqa: PTH113
            yield name
        elif archive := next(filter(archives.is_archive, map(str, Path(name).parents)), None):
            packed.setdefault(archive, set()).add(name)
    for archive, wanted in packed.items():
        found = (file for file in walk.pictures_in([archive]) if str(file) in wanted)
        yield from islice(found, len(wanted))


def _changed_at(file: walk.File) -> float:
    with suppress(OSError):
        return Path(file if isinstance(file, str) else file.archive).stat().st_mtime
    return float("inf")


def _alike(old: FileResult, new: FileResult) -> bool:
    if len(old.predictions) != len(new.predictions) or len(old.embedding) != len(new.embedding):
        return False
    if not old.predictions:
        return _near(old.embedding, new.embedding)
    were, are = ({each[:2]: each[2] for each in result.predictions} for result in (old, new))
    by_rank = zip(were.values(), are.values(), strict=True)
    by_label = ((were[label], are[label]) for label in were.keys() & are.keys())
    before, now = np.array([*by_rank, *by_label]).T
    if old.predictions[0][:2] not in are:
        return False
    if not all(0 <= score <= 1 for score in (*before, *now)):
        return _near(before, now)
    return bool(np.abs(_log_odds(before) - _log_odds(now)).max() <= _MAX_LOG_ODDS)


def _near(before: np.ndarray, now: np.ndarray) -> bool:
    return bool(np.linalg.norm(before - now) <= _MAX_RELATIVE * np.linalg.norm(before))


def _log_odds(scores: np.ndarray) -> np.ndarray:
    """A model that gives its scores in 16 bits tells nothing nearer to 0 or 1 than these limits."""
    scores = scores.clip(1e-6, 0.999)
    return np.asarray(np.log(scores / (1 - scores)))
