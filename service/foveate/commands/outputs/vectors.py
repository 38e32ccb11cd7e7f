"""Writes embeddings to a .npy file, and an index beside it that says which row is which file."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from foveate.commands.outputs.output import FileOutput, holds_something, opened, size_of
from foveate.commands.outputs.reading import not_resumable
from foveate.commands.results import Fields, FileResult, JsonLines
from foveate.errors import SetupError

_FLOAT = np.dtype("<f4")


def index_beside(array: Path) -> Path:
    return array.parent / f"{array.stem}.files.jsonl"


@contextmanager
def vector_output(path: Path, resume: bool) -> Iterator["VectorOutput"]:
    index_path = index_beside(path)
    if holds_something(index_path) and not holds_something(path):
        raise SetupError(
            f"{index_path} is the index of an earlier {path}. Move it too, or remove it."
        )
    with opened(path, resume) as array:
        if size_of(array) and not index_path.exists():
            raise SetupError(f"Can't resume {path}: its index, {index_path}, is missing.")
        with opened(index_path, resume) as index:
            yield VectorOutput(path, array, index)


class VectorOutput(FileOutput):
    """Row N belongs to line N of the index. A file that failed has a row of NaN.

    A row is written before the header counts it, so the array can be loaded at any moment.
    """

    def __init__(self, path: Path, array: BinaryIO, index: BinaryIO) -> None:
        self._array = array
        rows, self._width = _whole_rows(array) if size_of(array) else (0, 0)
        super().__init__(path, JsonLines("row"), index, keep=rows)
        self._paths.append(path)
        if self.count == self.failures:
            self._width = 0  # only an answer tells it

    def write(self, results: Sequence[FileResult]) -> None:
        width = max(len(result.embedding) for result in results) or self._width
        if width and not self._width:
            self._width = width
            self._write_rows(0, np.full((self.count, width), np.nan, _FLOAT))
        if width != self._width:
            raise SetupError(f"The model gives {width} values, and the rows have {self._width}.")
        failed = np.full(width, np.nan, _FLOAT)
        rows = [failed if result.error else result.embedding for result in results]
        self._write_rows(self.count, np.array(rows, _FLOAT))
        self._write_header(self.count + len(rows))
        super().write(results)

    def _result_of(self, fields: Fields) -> FileResult:
        self._array.seek(self._start_of(fields["row"]))
        row = np.frombuffer(self._array.read(self._width * _FLOAT.itemsize), _FLOAT)
        return FileResult(fields["file"], embedding=row)

    def _drop_unfinished(self) -> None:
        super()._drop_unfinished()
        if size_of(self._array):
            self._write_header(self.count)
            self._array.truncate(self._start_of(self.count))

    def _start_of(self, row: int) -> int:
        return _HEADER_BYTES + row * self._width * _FLOAT.itemsize

    def _write_rows(self, first: int, rows: np.ndarray) -> None:
        self._array.seek(self._start_of(first))
        self._array.write(rows.data)

    def _write_header(self, rows: int) -> None:
        self._array.seek(0)
        self._array.write(_header(rows, self._width))
        self._array.flush()


def _header(rows: int, width: int) -> bytes:
    header = io.BytesIO()
    fields = {"descr": _FLOAT.str, "fortran_order": False, "shape": (rows, width)}
    npy.write_array_header_1_0(header, fields)
    return header.getvalue()


_HEADER_BYTES = len(_header(0, 0))  # NumPy pads it, so that an array can grow in place


def _whole_rows(array: BinaryIO) -> tuple[int, int]:
    """Counts the rows that the file holds whole, and gives their width."""
    try:
        npy.read_magic(array)
        (rows, width), fortran_order, kind = npy.read_array_header_1_0(array)
    except ValueError:
        raise not_resumable(array, "it") from None
    if fortran_order or kind != _FLOAT or array.tell() != _HEADER_BYTES:
        raise not_resumable(array, "it")
    if width:
        rows = min(rows, (size_of(array) - _HEADER_BYTES) // (width * _FLOAT.itemsize))
    return rows, width
