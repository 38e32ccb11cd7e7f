"""Holds a command to one version of one model, whatever the service rolls out meanwhile."""

import argparse
import errno
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from PIL import Image

from foveate.client import Client, Outcome, Picture
from foveate.client.replies import AnyReply, Reply
from foveate.commands import client, walk
from foveate.errors import InternalError, RequestError, SetupError, UnknownModel

RowTask = Literal["classify", "embed"]
Ask = Callable[[Iterable[Picture]], Iterable[Outcome[AnyReply]]]

ANY_PICTURE = Image.radial_gradient("L").resize((64, 64))
_LASTING = (errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOTDIR, errno.ENXIO)


class Target(NamedTuple):
    model: str
    version: str
    digest: str | None

    def __str__(self) -> str:
        return f"{self.model} version {self.version}"


def fix(
    service: Client, task: RowTask, name: str | None, version: str | None, head: str | None
) -> Target:
    """With no name, the service's default. With no version, the one in use, and never a canary."""
    if listed := _listed(service, task, name, version):
        return listed
    # A request waits for a load, is refused with the cause, or tells another version's digest.
    ask = service.classify if task == "classify" else service.embed
    reply = ask(ANY_PICTURE, model=name, version=version, output=head)
    return _listed(service, task, reply.model, version) or _source_of(reply)


def options(arguments: argparse.Namespace, target: Target) -> dict[str, Any]:
    """For the client's methods that take many pictures."""
    return {
        "in_flight": arguments.in_flight,
        "model": target.model,
        "version": target.version,
        "output": arguments.head,
        "bits": arguments.bits,
    }


def answers(
    ask: Ask[AnyReply], files: Iterable[Path], target: Target
) -> Iterator[tuple[Path, Outcome[AnyReply]]]:
    """Stops at an answer from another model, and at a fault that is not the file's own."""
    try:
        for outcome in ask(files):
            file = outcome.picture
            assert isinstance(file, Path)
            if isinstance(outcome.error, InternalError):
                outcome = _second_try(ask, file)
            if not outcome.error and _source_of(outcome.result()) != target:
                raise SetupError(f"The files of {target} were replaced during the job.")
            if outcome.error and not _is_own_fault(file, outcome.error):
                raise _stop(file, outcome.error)
            yield file, outcome
    except UnknownModel as error:
        raise SetupError(
            f"{error} To go on with the job, serve {target} again, or run it with no --url and "
            f"with --model {target.model} --model-version {target.version}"
        ) from None


def _second_try(ask: Ask[AnyReply], file: Path) -> Outcome[AnyReply]:
    """A whole batch can fail. The file is to blame only if it fails again while the model works."""
    (probe,) = ask([ANY_PICTURE])
    if probe.error:
        raise _stop(file, probe.error)
    (outcome,) = ask([file])
    return outcome


def _stop(file: Path, error: RequestError | OSError) -> SetupError:
    return SetupError(
        f"Stopped at {file}: {client.describe(error)} "
        "The fault may pass, so it is not taken as the file's result. "
        "If it lasts for this file alone, leave that path out."
    )


def _listed(service: Client, task: RowTask, name: str | None, version: str | None) -> Target | None:
    for model in service.models():
        chosen = model.name == name if name else task in model.default_for
        if chosen and model.version and version in (None, model.version):
            return Target(model.name, model.version, model.digest)
    return None


def _source_of(reply: Reply) -> Target:
    return Target(reply.model, reply.version, reply.digest)


def _is_own_fault(file: Path, error: RequestError | OSError) -> bool:
    """Whether the file would fail in the same way on any other day."""
    if isinstance(error, FileNotFoundError):
        return _is_deleted(file)
    if isinstance(error, OSError):
        return error.errno in _LASTING
    from_proxy = error.code == "http_error"
    return error.status in ((413,) if from_proxy else (400, 413, 415, 500))


def _is_deleted(file: Path) -> bool:
    """As against lying in a folder that is away. A disk that is not mounted leaves an empty one."""
    try:
        with os.scandir(file.resolve().parent) as neighbours:
            folder_is_there = any(neighbours)
        return folder_is_there and walk.named_like_a_picture(file.name) and not file.exists()
    except OSError:
        return False
