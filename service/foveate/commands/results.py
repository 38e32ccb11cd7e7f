"""The ways that `foveate classify` prints. File names and labels stay text in each."""

import csv
import io
import json
from pathlib import Path
from typing import Any, NamedTuple

from foveate.logs import printable

_MAX_NAME_COLUMN = 60
_FORMULA_STARTS = ("=", "+", "-", "@")


class FileResult(NamedTuple):
    file: Path
    predictions: list[dict[str, Any]]
    error: str = ""


class Table:
    def __init__(self, files: list[Path]) -> None:
        self._width = min(max(len(str(file)) for file in files), _MAX_NAME_COLUMN)

    def lines(self, result: FileResult) -> str:
        name = printable(str(result.file)).ljust(self._width)
        cells = [f"{each['score']:6.1%}  {each['label']}" for each in result.predictions]
        return "".join(
            f"{' ' * len(name) if row else name}  {printable(cell)}\n"
            for row, cell in enumerate(cells or [f"failed  {result.error}"])
        )


class JsonLines:
    def __init__(self, files: list[Path]) -> None:
        pass

    def lines(self, result: FileResult) -> str:
        outcome = {"error": result.error} if result.error else {"predictions": result.predictions}
        return json.dumps({"file": str(result.file), **outcome}) + "\n"


class Csv:
    def __init__(self, files: list[Path]) -> None:
        self._header = "file,rank,index,label,score,error\r\n"

    def lines(self, result: FileResult) -> str:
        text, name = io.StringIO(), _inert(str(result.file))
        rows: list[tuple[object, ...]] = [
            (name, rank, each["index"], _inert(each["label"]), each["score"], "")
            for rank, each in enumerate(result.predictions, 1)
        ]
        # Quoted, since some spreadsheets also split at a semicolon.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(rows or [(name, "", "", "", "", _inert(result.error))])
        header, self._header = self._header, ""
        return header + text.getvalue()


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


FORMATS: dict[str, type[Table | JsonLines | Csv]] = {"table": Table, "jsonl": JsonLines, "csv": Csv}
