"""One version of one model that a command asks, and which faults count as a file's result."""

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict, Unpack

from foveate.commands import archives, client, walk
from foveate.commands.results import FileResult, Identity
from foveate.errors import InternalError, RequestError, SetupError
from foveate.tasks.classify import Classify

RowTaskName = Literal["classify", "embed"]
File = walk.File | Path | bytes

# Any model answers this small PGM, so it shows whether the model works.
ANY_PICTURE = b"P5 64 64 255\n" + bytes(range(256)) * 16
_LASTING = (errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOTDIR, errno.ENXIO)


class Choice(NamedTuple):
    """What the command line asks of a model. None leaves a part to its default."""

    task: RowTaskName
    name: str | None
    version: str | None
    head: str | None
    bits: int | None
    in_flight: int | None


class Ranking(TypedDict, total=False):
    top_k: int | None
    threshold: float | Literal["model"] | None


class Failure(NamedTuple):
    file: File
    error: RequestError | OSError


Answers = list[FileResult | Failure]


class Target(ABC):
    identity: Identity
    decoded_here = 0
    """This process decodes at most so many files beyond the last result that it gave."""

    @property
    @abstractmethod
    def head(self) -> Classify:
        """The output that answers, if the task is to classify."""

    @property
    def labels(self) -> list[str]:
        return list(self.head.labels)

    @abstractmethod
    def ask(self, files: Iterable[File], **ranking: Unpack[Ranking]) -> Iterator[Answers]:
        """Gives the answers in the order of the files, as many at a time as are ready."""

    def ask_suspects(self, files: Iterable[File], **ranking: Unpack[Ranking]) -> Iterator[Answers]:
        """Does the same for files of which one may crash a decoder. A service survives that."""
        return self.ask(files, **ranking)

    def results(
        self, files: Iterable[File], **ranking: Unpack[Ranking]
    ) -> Iterator[list[FileResult]]:
        """A bad file fails alone. A fault that is not the file's own raises SetupError."""
        return self._judged(self.ask(files, **ranking), ranking)

    def results_of_suspects(
        self, files: Iterable[File], **ranking: Unpack[Ranking]
    ) -> Iterator[list[FileResult]]:
        return self._judged(self.ask_suspects(files, **ranking), ranking)

    def _judged(self, batches: Iterable[Answers], ranking: Ranking) -> Iterator[list[FileResult]]:
        for answers in batches:
            results = []
            try:
                for each in answers:
                    results.append(
                        self._judge(each, ranking) if isinstance(each, Failure) else each
                    )
            except SetupError:
                yield from [results] if results else []
                raise
            yield results

    def _judge(self, failure: Failure, ranking: Ranking) -> FileResult:
        file, error = failure
        # A whole batch can fail. The file is to blame only if it fails again while the model works.
        if isinstance(error, InternalError):
            ((probe,),) = self.ask([ANY_PICTURE], **ranking)
            if isinstance(probe, Failure):
                raise _stop(file, probe.error)
            ((again,),) = self.ask([file], **ranking)
            if not isinstance(again, Failure):
                return again
            error = again.error
        if not _is_own_fault(Path(str(file)), error):
            raise _stop(file, error)
        return FileResult(str(file), error=client.describe(error))


def _stop(file: File, error: RequestError | OSError) -> SetupError:
    return SetupError(
        f"Stopped at {file!s}: {client.describe(error)} "
        "The fault may pass, so it is not taken as the file's result. "
        "If it lasts for this file alone, leave that path out."
    )


def _is_own_fault(file: Path, error: RequestError | OSError) -> bool:
    """Says whether the file would fail in the same way on any other day."""
    if isinstance(error, FileNotFoundError):
        return _is_deleted(file)
    if isinstance(error, OSError):
        return error.errno in _LASTING or isinstance(error, archives.Unreadable)
    from_proxy = error.code == "http_error"
    return error.status in ((413,) if from_proxy else (400, 413, 415, 500))


def _is_deleted(file: Path) -> bool:
    """Its folder may instead be away. A disk that is not mounted leaves an empty one."""
    try:
        with os.scandir(file.resolve().parent) as neighbours:
            folder_is_there = any(neighbours)
        return folder_is_there and walk.named_like_a_picture(file.name) and not file.exists()
    except OSError:
        return False
