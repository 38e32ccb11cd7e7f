"""What `classify` and `embed` share: from paths, through a service, to an output."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from foveate.client import Outcome
from foveate.client.replies import AnyReply
from foveate.commands import client, targets, walk
from foveate.commands.output import FileOutput, Format, Output, holds_something, opened
from foveate.commands.record import JobRecord, Options
from foveate.commands.results import FileResult
from foveate.commands.targets import RowTask
from foveate.commands.vectors import index_beside
from foveate.errors import SetupError

Item = TypeVar("Item")

# So many are found in a moment. They size the table's column, and most jobs' progress bar.
_LOOK_AHEAD = 10_000
# Other programs would take a file that is named so for what it is not.
_FORMAT_SUFFIXES = {
    f".{suffix}"
    for kind in (
        "csv tsv xls xlsx ods parquet pq arrow feather orc avro db sqlite sqlite3 duckdb",
        "npy npz h5 hdf5 mat pkl pickle pt pth safetensors faiss",
        "json jsonl xml html yaml yml toml pdf gz bz2 xz zst zip tar",
    )
    for suffix in kind.split()
}


def add_arguments(parser: argparse.ArgumentParser, output_help: str) -> None:
    help = "a file, a folder, or - to read paths from standard input"
    parser.add_argument("paths", nargs="+", metavar="PATH", help=help)
    parser.add_argument("--output", "-o", type=Path, metavar="FILE", help=output_help)
    parser.add_argument("--resume", action="store_true", help="skip the files that FILE holds")
    targets.add_arguments(parser)


class FileJob:
    """The files that a command was given. Only the first have been found when work starts.

    `formats` are those that the output may get, as their suffixes spell them.
    """

    def __init__(self, arguments: argparse.Namespace, task: RowTask, formats: list[str]) -> None:
        own: list[Path] = []
        if output := arguments.output:
            _check_suffix(output, formats, arguments.resume)
            own = [output, index_beside(output), JobRecord.path_beside(output)]
        elif arguments.resume:
            raise SetupError("--resume needs --output FILE.")
        self._arguments, self._task = arguments, task
        self._skipped = walk.Skipped(but=own)
        self._later = walk.pictures_in(arguments.paths, self._skipped)
        ahead = 1 if walk.STANDARD_INPUT in arguments.paths else _LOOK_AHEAD  # a pipe may be slow
        self.first = list(islice(self._later, ahead))
        if not self.first:
            self._skipped.report()
            raise SetupError(f"There are no pictures in {', '.join(arguments.paths)}")
        self._total = len(self.first) if len(self.first) < ahead else None

    @contextmanager
    def output(self, format: Format) -> Iterator[Output]:
        if path := self._arguments.output:
            with opened(path, self._arguments.resume) as file:
                yield FileOutput(path, format, file)
        else:
            yield Output(format)

    def run(
        self,
        output: Output,
        ask_many: Callable[..., Iterable[Outcome[AnyReply]]],
        fields: Callable[[AnyReply], dict[str, Any]],
        **ranking: str | float | None,
    ) -> int:
        """Returns the exit status, which covers the earlier runs of a job too.

        `ask_many` is the method of `Client` that takes `ranking`.
        """
        given = self._arguments
        with client.connect(given, self._task) as service:
            target = targets.fix(service, self._task, given.model, given.model_version, given.head)
            ask = partial(ask_many, service, **targets.options(given, target), **ranking)
            with output.writing(self._record(target, ranking)):
                files = (file for file in chain(self.first, self._later) if not output.holds(file))
                answers = targets.answers(ask, files, target)
                for file, outcome in with_progress(answers, self._total, output.count):
                    if outcome.error:
                        output.write(FileResult(file, {"error": client.describe(outcome.error)}))
                    else:
                        output.write(FileResult(file, fields(outcome.result())))
        self._skipped.report()
        if output.failures:
            print(f"foveate: {output.failures} of {output.count} files failed", file=sys.stderr)
        return 1 if output.failures else 0

    def _record(self, target: targets.Target, ranking: Options) -> JobRecord:
        options = {**ranking, "head": self._arguments.head, "bits": self._arguments.bits}
        flags = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
        return JobRecord(command=self._task, options=flags, **target._asdict())


def with_progress(items: Iterable[Item], total: int | None, done: int = 0) -> Iterator[Item]:
    """The bar shows only on a terminal."""
    yield from tqdm(items, total=total, initial=done, unit="file", leave=False, disable=None)


def _check_suffix(output: Path, formats: list[str], resume: bool) -> None:
    """An output that has been begun is known by what it holds, and may have any name."""
    suffix, written = output.suffix.lower(), [f".{each}" for each in formats]
    foreign = suffix in _FORMAT_SUFFIXES - {*written} or walk.named_like_a_picture(suffix)
    if foreign and not (resume and holds_something(output)):
        raise SetupError(f"This job can't write {suffix}. End the name in {' or '.join(written)}.")
