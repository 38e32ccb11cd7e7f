"""Takes the files of `classify` or `embed` through a model, and to an output."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar, Unpack

from tqdm import tqdm

from foveate.commands import targets, walk
from foveate.commands.outputs.output import FileOutput, Format, Output, holds_something, opened
from foveate.commands.outputs.record import JobRecord, Run
from foveate.commands.outputs.vectors import index_beside
from foveate.commands.results import FileResult
from foveate.commands.targets.base import Ranking, RowTaskName, Target
from foveate.errors import SetupError
from foveate.settings import flag
from foveate.system.folders import refuse_url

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
    help = "a file, a folder, a .tar or .zip, or - to read paths from standard input"
    parser.add_argument("paths", nargs="+", metavar="PATH", help=help)
    parser.add_argument("--output", "-o", type=Path, metavar="FILE", help=output_help)
    parser.add_argument("--resume", action="store_true", help="skip the files that FILE holds")
    targets.add_arguments(parser)


class FileJob:
    """Holds the files that a command was given. Work starts when the first have been found.

    `formats` lists the suffixes that the output may have, without their dots.
    """

    def __init__(
        self, arguments: argparse.Namespace, task: RowTaskName, formats: list[str]
    ) -> None:
        own: list[Path] = []
        if output := arguments.output:
            refuse_url(output)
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

    def run(self, output: Output, **ranking: Unpack[Ranking]) -> int:
        """Returns the exit status, which covers the earlier runs of a job too."""
        given = self._arguments
        with (
            targets.opened(
                given, self._task, given.model, given.model_version, self._total
            ) as target,
            output.writing(self._record(target, ranking), partial(target.results, **ranking)),
            _progress_bar(self._total, output.count) as progress,
        ):
            for results in self._results(target, output, ranking):
                output.write(results)
                progress.update(len(results))
        self._skipped.report()
        if output.failures:
            print(f"foveate: {output.failures} of {output.count} files failed", file=sys.stderr)
        return 1 if output.failures else 0

    def _results(
        self, target: Target, output: Output, ranking: Ranking
    ) -> Iterator[list[FileResult]]:
        files = (file for file in chain(self.first, self._later) if not output.holds(str(file)))
        if suspects := output.suspects:
            yield from target.results(islice(files, suspects.start), **ranking)
            yield from target.results_of_suspects(islice(files, len(suspects)), **ranking)
        yield from target.results(files, **ranking)

    def _record(self, target: Target, ranking: Ranking) -> JobRecord:
        options = {**ranking, "head": self._arguments.head, "bits": self._arguments.bits}
        return JobRecord(
            command=self._task,
            options={flag(name): value for name, value in options.items()},
            unfinished=Run(in_flight=target.decoded_here),
            **target.identity._asdict(),
        )


def with_progress(items: Iterable[Item], total: int | None) -> Iterator[Item]:
    with _progress_bar(total) as progress:
        for item in items:
            yield item
            progress.update()


def _progress_bar(total: int | None, done: int = 0) -> tqdm:
    """The bar shows only on a terminal."""
    return tqdm(total=total, initial=done, unit="file", leave=False, disable=None)


def _check_suffix(output: Path, formats: list[str], resume: bool) -> None:
    """An output that has been begun is known by what it holds, and may have any name."""
    suffix, written = output.suffix.lower(), [f".{each}" for each in formats]
    foreign = suffix in _FORMAT_SUFFIXES - {*written} or walk.named_like_a_picture(suffix)
    if foreign and not (resume and holds_something(output)):
        raise SetupError(f"This job can't write {suffix}. End the name in {' or '.join(written)}.")
