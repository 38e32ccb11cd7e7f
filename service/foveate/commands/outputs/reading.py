"""Reads back the results that an output holds whole."""

import csv
from collections.abc import Iterator
from typing import BinaryIO

from foveate.commands.results import Csv, Fields, JsonLines
from foveate.errors import SetupError


def whole_results(
    format: JsonLines | Csv, file: BinaryIO, known_end: int | None
) -> Iterator[tuple[Fields, int]]:
    """Gives each result, and the offset at which it ends.

    A result of many rows is whole only if another follows it, or if it ends at `known_end`.
    """
    if not format.start.encode().startswith(file.read(len(format.start))):
        raise not_resumable(file, "it")
    file.seek(0)
    lines, end, begun = _WholeLines(file), 0, None
    try:
        for begins, fields in format.read(lines):
            if begins and begun:
                yield begun, end
            begun, end = fields if begins else begun, lines.position
            if begun and (format.one_line_each or end == known_end):
                yield begun, end
                begun = None
    except (ValueError, TypeError, KeyError, csv.Error):
        if not lines.ended:  # or else it was cut off within a cell of several lines
            raise not_resumable(file, f"line {lines.count}") from None


def not_resumable(file: BinaryIO, part: str) -> SetupError:
    return SetupError(f"Can't resume {file.name}: {part} is not what this command would write.")


class _WholeLines:
    """Gives a file's lines, but for a last one that is cut off."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.count = self.position = 0
        self.ended = False

    def __iter__(self) -> Iterator[str]:
        for line in self._file:
            if line.endswith(b"\n"):
                self.count += 1
                self.position += len(line)
                yield line.decode()
        self.ended = True
