"""Where results go: to standard output, or to a file from which a job can be taken up again."""

import csv
import fcntl
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from tqdm import tqdm

from foveate.commands.results import Csv, FileResult, JsonLines, Table
from foveate.errors import SetupError

Format = Table | JsonLines | Csv


class Output:
    """Prints results, and counts them."""

    def __init__(self, format: Format) -> None:
        self.count = self.failures = 0
        self.last_answer: dict[str, Any] = {}
        self._format = format

    def holds(self, file: Path) -> bool:
        """Whether an earlier run did this file. Each of its results stands for one mention."""
        return False

    def write(self, result: FileResult) -> None:
        self._emit(("" if self.count else self._format.header) + self._format.lines(result))
        self._tally(result.fields)

    def _emit(self, text: str) -> None:
        if sys.stdout.isatty():
            tqdm.write(text, end="")  # above the progress bar
        else:
            print(text, end="", flush=True)

    def _tally(self, fields: dict[str, Any]) -> None:
        self.count += 1
        if "error" in fields:
            self.failures += 1
        else:
            self.last_answer = fields


class FileOutput(Output):
    """Appends to the results that a file holds whole, or to the first `keep` of them."""

    def __init__(self, format: Format, file: BinaryIO, keep: int | None = None) -> None:
        super().__init__(format)
        self._file = file
        self._done: Counter[str] = Counter()
        if size_of(file):
            if isinstance(format, Table):
                raise SetupError("A table can't be resumed. Use --format jsonl or csv.")
            end = self._read_back(format, keep)
            file.truncate(end if self.count else 0)
            file.seek(0, os.SEEK_END)

    def holds(self, file: Path) -> bool:
        if isinstance(self._format, Table) or not self._done[name := self._format.name(file)]:
            return False
        self._done[name] -= 1
        return True

    def _emit(self, text: str) -> None:
        self._file.write(text.encode())
        self._file.flush()

    def _read_back(self, format: JsonLines | Csv, keep: int | None) -> int:
        """Returns where the last whole result ends."""
        end = 0
        for fields, result_end in _whole_results(format, self._file):
            if self.count == keep:
                break
            self._done[fields["file"]] += 1
            self._tally(fields)
            end = result_end
        return end


def _whole_results(format: JsonLines | Csv, file: BinaryIO) -> Iterator[tuple[dict[str, Any], int]]:
    """Each result, and where it ends. One of many lines is whole only if another follows it."""
    if not format.start.encode().startswith(file.read(len(format.start))):
        raise not_resumable(file, "it")
    file.seek(0)
    position, begun = 0, None
    for number, line in enumerate(file, 1):
        if not line.endswith(b"\n"):
            return
        try:
            fields = format.read(line.decode())
        except (ValueError, TypeError, csv.Error):
            raise not_resumable(file, f"line {number}") from None
        if fields and format.one_line_each:
            yield fields, position + len(line)
        elif fields:
            if begun:
                yield begun, position
            begun = fields
        position += len(line)


def not_resumable(file: BinaryIO, part: str) -> SetupError:
    return SetupError(f"Can't resume {file.name}: {part} is not what this command would write.")


@contextmanager
def opened(path: Path, resume: bool) -> Iterator[BinaryIO]:
    """For this process alone to write. What it holds may be days of work, so it is never lost."""
    try:
        path.open("ab").close()
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if size_of(file) and not resume:
                raise SetupError(f"{path} exists. Add --resume to go on with it, or remove it.")
            yield file
    except BlockingIOError:
        raise SetupError(f"Another job is writing {path}.") from None
    except OSError as error:
        raise SetupError(f"Can't write {path}: {error.strerror or error}") from None


def size_of(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size
