"""Writes results to standard output, or to a file from which a job can be taken up again."""

import fcntl
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from tqdm import tqdm

from foveate.commands.outputs import recheck
from foveate.commands.outputs.done import Done
from foveate.commands.outputs.reading import whole_results
from foveate.commands.outputs.record import JobRecord
from foveate.commands.results import Csv, Fields, FileResult, JsonLines, Table
from foveate.errors import SetupError
from foveate.monitoring.logs import printable
from foveate.system import durable

Format = Table | JsonLines | Csv

_FIRST_CHECKPOINT_SECONDS, _CHECKPOINT_SECONDS = 0.05, 2
_SAMPLE = 50  # from each end of the output, since many of their files may have gone


class Output:
    """Prints results, and counts them."""

    def __init__(self, format: Format) -> None:
        self.count = self.failures = 0
        self.suspects = range(0)
        """Of the files that are left to do, one of these may have crashed the last run."""
        self._format = format

    def holds(self, file: str) -> bool:
        """Says whether an earlier run did this file."""
        return False

    @contextmanager
    def writing(self, record: JobRecord, ask: recheck.Ask) -> Iterator[None]:
        """Within this, results may be written. `ask` makes them, as `record` describes."""
        self._source = record.identity
        yield

    def write(self, results: Sequence[FileResult]) -> None:
        numbered = enumerate(results, self.count)
        lines = [self._format.lines(result, self._source, row) for row, result in numbered]
        self._emit(("" if self.count else self._format.header) + "".join(lines))
        self.count += len(results)
        self.failures += sum(bool(result.error) for result in results)

    def _emit(self, text: str) -> None:
        if sys.stdout.isatty():  # above the progress bar, and with no control over the terminal
            tqdm.write("\n".join(map(printable, text.splitlines())))
            return
        try:
            sys.stdout.buffer.write(_encoded(text))
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise SetupError(f"Can't write the results: {error.strerror}") from None


class FileOutput(Output):
    """Appends to the results that `file` holds whole, or to the first `keep` of them.

    The job's record lies beside `path`. Nothing changes until that has been checked.
    """

    def __init__(self, path: Path, format: Format, file: BinaryIO, keep: int | None = None) -> None:
        super().__init__(format)
        self._file, self._paths = file, [Path(file.name)]
        self._record_path = JobRecord.path_beside(path) if path.is_file() else None
        self._done = Done(str if isinstance(format, Table) else format.key)
        self._end = 0
        self._earlier: JobRecord | None = None
        self._own_record: JobRecord | None = None
        self._first_answers: list[Fields] = []
        self._last_answers: deque[Fields] = deque(maxlen=_SAMPLE)
        if self._record_path:
            self._earlier = JobRecord.read(self._record_path) if size_of(file) else None
            self._read_back(keep)

    def holds(self, file: str) -> bool:
        return self._done.take(file)

    @contextmanager
    def writing(self, record: JobRecord, ask: recheck.Ask) -> Iterator[None]:
        self._source = record.identity
        if self.count:
            self._check_follows(record, ask)
        if not self._record_path:  # a device, such as /dev/null
            yield
            return
        self._drop_unfinished()
        folders = self._own_record.folders if self._own_record else {}
        record.folders = {first: folder for first, folder in folders.items() if first < self.count}
        record.folders[self.count] = str(Path.cwd())
        with self._checkpoints(record, self._record_path):
            try:
                yield
                record.unfinished = None
            except KeyboardInterrupt:
                record.unfinished = None
                raise

    @contextmanager
    def _checkpoints(self, record: JobRecord, path: Path) -> Iterator[None]:
        """Records how much is on the disk: first, last, and now and then from a thread."""

        def save() -> int:
            end = self._end
            for each in self._paths:
                durable.flush(each)
            record.covering(self._paths[0], end).write(path)
            return end

        def keep_saving(saved: int) -> None:
            while not ended.wait(_CHECKPOINT_SECONDS if saved else _FIRST_CHECKPOINT_SECONDS):
                saved = saved if saved == self._end else save()

        ended = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            saving = thread.submit(keep_saving, save())
            try:
                yield
            finally:
                ended.set()
                saving.result()
                save()

    def _check_follows(self, record: JobRecord, ask: recheck.Ask) -> None:
        if self._earlier:
            record.check_follows(self._earlier)
        if self._own_record or not self._last_answers:
            return
        if "model" in (last := self._last_answers[-1]):
            told = {key: str(last.get(key)) for key in ("model", "version")}
            record.check_follows(record.model_copy(update=told))
        sample = [self._result_of(each) for each in (*self._last_answers, *self._first_answers)]
        written = os.fstat(self._file.fileno()).st_mtime
        if files := recheck.differing(sample, written, ask):
            raise SetupError(
                f"The results so far are not those of `{record.command_line()}`, which gives "
                f"{files[0]} another. Give the flags of the first run, put its record back as "
                f"{self._record_path}, or give another --output."
            )

    def _result_of(self, fields: Fields) -> FileResult:
        best = [(at["index"], at["label"], at["score"]) for at in fields.get("predictions", [])]
        return FileResult(fields["file"], best, np.array(fields.get("embedding", []), np.float32))

    def _drop_unfinished(self) -> None:
        self._file.seek(self._file.truncate(self._end))

    def _emit(self, text: str) -> None:
        written = self._file.write(_encoded(text))
        self._file.flush()
        self._end += written

    def _read_back(self, keep: int | None) -> None:
        if not size_of(self._file):
            return
        if isinstance(self._format, Table):
            raise SetupError("A table can't be resumed. Use --format jsonl or csv.")
        record = self._earlier
        record = self._own_record = record if record and record.describes(self._paths[0]) else None
        known_end, folders = (record.size, record.folders) if record else (None, {})
        run = record.unfinished if record else None
        results, folder, dropped = whole_results(self._format, self._file, known_end), "", 0
        for fields, end in islice(results, keep):
            self._end = end
            folder = folders.get(self.count, folder)
            self._take_back(fields, folder)
            # After a power cut, what had not been flushed may read as zeros or as older bytes.
            if end == known_end and run and run.was_before_a_restart:
                with suppress(SetupError):
                    dropped = sum(1 for _ in results)
                break
        self.suspects = range(dropped, dropped + (run.in_flight if run else 0))

    def _take_back(self, fields: Fields, working_folder: str) -> None:
        self._done.add(fields["file"], working_folder)
        self.count += 1
        if "error" in fields:
            self.failures += 1
            return
        self._last_answers.append(fields)
        if len(self._first_answers) < _SAMPLE:
            self._first_answers.append(fields)


def _encoded(text: str) -> bytes:
    """A name's bytes that are not UTF-8 are escaped, or no program would read the output."""
    return text.encode(errors="backslashreplace")


@contextmanager
def opened(path: Path, resume: bool) -> Iterator[BinaryIO]:
    """Opens a file for this process alone. It may hold days of work, so it is never emptied."""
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


def holds_something(path: Path) -> bool:
    with suppress(OSError):
        return path.stat().st_size > 0
    return False


def size_of(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size
