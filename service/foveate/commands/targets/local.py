"""Runs a command's model in the command's own process."""

import argparse
import functools
import gc
import logging
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Unpack, cast

from foveate.backends import devices
from foveate.commands import flags
from foveate.commands.archives import Member
from foveate.commands.results import FileResult, Identity
from foveate.commands.targets.base import Answers, Choice, Failure, File, Ranking, Target
from foveate.commands.targets.isolation import Isolated
from foveate.errors import BadParameter, SetupError
from foveate.library.choosing import default_model, stored_model
from foveate.library.pictures import Span
from foveate.library.pipeline import Result
from foveate.library.session import Session
from foveate.repository.store import Store
from foveate.system.cores import cpu_quota
from foveate.tasks import TaskName
from foveate.tasks.classify import Classify

# With Python's usual 700, the collector walks the jobs in flight for a quarter of the time.
_YOUNG_OBJECTS = 50_000
_STAGERS = 4
_LONG_JOB = 10_000  # files, which take about a second

log = logging.getLogger(__name__)


def open_session(
    arguments: argparse.Namespace,
    task: TaskName,
    name: str | None,
    version: str | None,
    pictures: int | None = None,
    **more: Any,
) -> Session:
    """A job of a few `pictures` starts sooner, since it loads no engine for larger batches."""
    settings = flags.read_settings(arguments, **more)
    stored = stored_model(settings, name or default_model(settings, task), version)
    if task not in stored.manifest.tasks:
        known = ", ".join(Store(settings.models).names_for(task)) or "none"
        raise SetupError(f"{stored.name!r} is not among the models to {task}: {known}")
    if pictures:
        sizes = sorted(settings.batch_sizes)
        settings.batch_sizes = sizes[: bisect_left(sizes, pictures) + 1]
    settings.device = _take_over(settings.device)
    # Only a GPU that gives rows outruns this process's own reading.
    is_quick = task != "stylize" and devices.resolve(settings.device)[0].startswith("cuda")
    is_long = pictures is None or pictures >= _LONG_JOB
    stagers = min(_STAGERS, cpu_quota() - 1) if is_quick and is_long else 0
    return Session(stored, settings, stagers)


@functools.cache
def _take_over(setting: str) -> str:
    """Gives the setting that means the same device, now that the process sees no other."""
    device, *others = devices.resolve(setting)
    if others:
        log.warning("Using only %s. For several devices, run a service and pass --url.", device)
    devices.take_over(device)
    gc.set_threshold(_YOUNG_OBJECTS)
    return setting.partition(":")[0]


def _as_picture(file: File) -> Any:
    """A file in a plain tar can be read later, by any thread or process."""
    if isinstance(file, Member) and file.offset is not None:
        return Span(file.archive, file.offset, file.size)
    return file


class LocalTarget(Target):
    def __init__(self, session: Session, choice: Choice) -> None:
        stored = session.stored
        self._session, self._choice = session, choice
        self._output = stored.signature.head_for(choice.task, choice.head)
        self._task = stored.signature.rows[self._output]
        self.identity = Identity(stored.name, stored.version, stored.digest)
        # The batch that is being written counts too.
        self.decoded_here = 2 * min(choice.in_flight or session.in_flight, session.in_flight)
        if choice.bits and choice.bits > 16:
            raise BadParameter("--bits: a sample has at most 16.")

    @property
    def head(self) -> Classify:
        return cast(Classify, self._task)

    def ask(self, files: Iterable[File], **ranking: Unpack[Ranking]) -> Iterator[Answers]:
        asked: deque[File] = deque()

        def noted() -> Iterator[Any]:
            for file in files:
                asked.append(file)
                yield _as_picture(file)

        selections = (self._task.selection(self._output, self._task.options(**ranking)),)
        bits, in_flight = self._choice.bits, self._choice.in_flight
        for results in self._session.results(noted(), selections, bits=bits, in_flight=in_flight):
            yield [self._answer(asked.popleft(), result) for result in results]

    def ask_suspects(self, files: Iterable[File], **ranking: Unpack[Ranking]) -> Iterator[Answers]:
        model, version, _ = self.identity
        choice = self._choice._replace(name=model, version=version)
        with Isolated(self._session.settings, choice, self.identity, ranking) as child:
            for file in files:
                yield [child.ask(file)]

    def _answer(self, file: File, result: Result) -> FileResult | Failure:
        if isinstance(result, Exception):
            return Failure(file, result)
        if not self._task.labelled:
            return FileResult(str(file), embedding=result[0])
        (indexes, scores), label = result[0], self._task.labels.__getitem__
        return FileResult(str(file), [*zip(indexes, map(label, indexes), scores, strict=True)])
