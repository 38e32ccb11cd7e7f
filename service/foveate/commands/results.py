"""A file's result, and the ways to write it. File names and labels stay text in each."""

import csv
import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from foveate.monitoring.logs import printable

Prediction = tuple[int, str, float]
"""A class's index, its label and its score."""
Fields = dict[str, Any]
"""A result that was read back from an output, in the shape of a JSON line."""

_MAX_NAME_COLUMN = 60
_FORMULA_STARTS = ("=", "+", "-", "@")


class Identity(NamedTuple):
    """Names the model that answers. `digest` is a hash of its files."""

    model: str
    version: str
    digest: str | None

    def __str__(self) -> str:
        return f"{self.model} version {self.version}"


class FileResult(NamedTuple):
    file: str
    predictions: Sequence[Prediction] = ()
    embedding: np.ndarray = np.empty(0, np.float32)
    error: str | None = None


class Table:
    """Results for a person to read. The names' column fits `files`, and widens for a longer one."""

    header = ""

    def __init__(self, files: Iterable[object]) -> None:
        self._longest = max(len(str(file)) for file in files)

    def lines(self, result: FileResult, source: Identity, row: int) -> str:
        self._longest = max(self._longest, len(result.file))
        name = printable(result.file).ljust(min(self._longest, _MAX_NAME_COLUMN))
        if result.error:
            cells = [f"failed  {result.error}"]
        elif result.predictions:
            _, labels, scores = zip(*result.predictions, strict=True)
            shown = _shown(scores)
            width = max(6, *map(len, shown))
            cells = [f"{each:>{width}}  {label}" for each, label in zip(shown, labels, strict=True)]
        else:
            cells = ["     -  No label reaches the threshold."]
        return "".join(
            f"{' ' * len(name) if rank else name}  {printable(cell)}\n"
            for rank, cell in enumerate(cells)
        )


def _shown(scores: Sequence[float]) -> list[str]:
    """Shares are percentages, with more places where even the best is under 1%."""
    if not all(0 <= score <= 1 for score in scores):
        return [f"{score:.4g}" for score in scores]
    return [f"{score:.1%}" if scores[0] >= 0.01 else f"{100 * score:.2g}%" for score in scores]


class JsonLines:
    """A line for each file, with the key `answer` unless the file failed.

    The answer is "predictions", "embedding", or the "row" of an array that holds the vector.
    """

    header = ""
    start = '{"file": '
    one_line_each = True

    def __init__(self, answer: str) -> None:
        self._answer = answer

    def key(self, name: str) -> str:
        return name

    def lines(self, result: FileResult, source: Identity, row: int) -> str:
        start = self.start + json.dumps(result.file)
        if self._answer == "row":
            start += f', "row": {row}'
        if result.error:
            return f'{start}, "error": {json.dumps(result.error)}}}\n'
        start += _json_source(source)
        if self._answer == "embedding":
            start += f', "embedding": {to_json(result.embedding.tolist()).decode()}'
        elif self._answer == "predictions":
            best = [
                f"{_json_class(at, name)}{score:.6g}}}" for at, name, score in result.predictions
            ]
            start += f', "predictions": [{", ".join(best)}]'
        return start + "}\n"

    def read(self, lines: Iterable[str]) -> Iterator[tuple[bool, Fields]]:
        """Gives each line's fields, and says that the line begins a result."""
        for line in lines:
            fields: Fields = json.loads(line)
            if "file" not in fields or not (self._answer in fields or "error" in fields):
                raise ValueError(line)
            yield True, fields


class Csv:
    """A row for each prediction, or one row for a file that has none."""

    header = start = "file,rank,index,label,score,error\r\n"
    one_line_each = False

    def key(self, name: str) -> str:
        """Gives the same for a path and for its cell, where release 0.2.0 escaped odd letters."""
        return printable(_text_of(name))

    def lines(self, result: FileResult, source: Identity, row: int) -> str:
        name = _cell(result.file)
        rows = [
            f'{name},{rank},{_csv_class(index, label)},{score:.6g},""\r\n'
            for rank, (index, label, score) in enumerate(result.predictions, 1)
        ]
        return "".join(rows) or f'{name},"","","","",{_cell(result.error or "")}\r\n'

    def read(self, lines: Iterable[str]) -> Iterator[tuple[bool, Fields]]:
        """Says whether each row begins a result, and gives that result as far as it is read."""
        fields: Fields = {"predictions": []}
        for name, rank, index, label, score, error in csv.reader(lines, strict=True):
            if begins := rank in ("", "1"):
                answer: Fields = {"error": error} if error else {"predictions": []}
                fields = {"file": _text_of(name), **answer}
            if rank.isdecimal():
                each = {"index": int(index), "label": _text_of(label), "score": float(score)}
                fields["predictions"].append(each)
            yield begins, fields


# A job writes the same few names a great many times, so each is spelt once.
@functools.cache
def _json_source(source: Identity) -> str:
    return f', "model": {json.dumps(source.model)}, "version": {json.dumps(source.version)}'


@functools.cache
def _json_class(index: int, label: str) -> str:
    return f'{{"index": {index}, "label": {json.dumps(label)}, "score": '


@functools.cache
def _csv_class(index: int, label: str) -> str:
    return f"{index},{_cell(label)}"


def _cell(text: str) -> str:
    """Text is always quoted, since some spreadsheets also split at a semicolon."""
    return '"' + inert(text).replace('"', '""') + '"'


def inert(cell: str) -> str:
    """Keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def _text_of(cell: str) -> str:
    """Undoes `inert`."""
    return cell[1:] if inert(cell[1:]) == cell else cell
