"""Holds a command to one version of a service's model, whatever the service rolls out meanwhile."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from foveate.client import Classification, Client, Embedding
from foveate.client.replies import Reply
from foveate.commands.results import FileResult, Identity
from foveate.commands.targets.base import (
    ANY_PICTURE,
    Answers,
    Choice,
    Failure,
    File,
    Ranking,
    Target,
)
from foveate.errors import SetupError, UnknownModel
from foveate.tasks.classify import Classify
from foveate.tasks.input import Input


class RemoteTarget(Target):
    def __init__(self, service: Client, choice: Choice) -> None:
        """With no name, it is the default model. With no version, it is never a canary."""
        self._service, self._choice = service, choice
        self.identity = self._listed(choice.name) or self._answering()

    @cached_property
    def head(self) -> Classify:
        model, version, _ = self.identity
        told = self._service.labels(model, version=version, output=self._choice.head)
        output = {"activation": told.activation, "thresholds": told.thresholds}
        return Classify(Input(size=(1, 1)), output, told.labels)  # the service prepares pictures

    def ask(self, files: Iterable[File], **ranking: Unpack[Ranking]) -> Iterator[Answers]:
        choice, (model, version, _) = self._choice, self.identity
        ask_many: Any = getattr(self._service, f"{choice.task}_many")
        options = {"model": model, "version": version, "output": choice.head, "bits": choice.bits}
        try:
            for outcome in ask_many(files, in_flight=choice.in_flight, **options, **ranking):
                if error := outcome.error:
                    yield [Failure(outcome.picture, error)]
                else:
                    yield [self._result(str(outcome.picture), outcome.result())]
        except UnknownModel as error:
            raise SetupError(
                f"{error} To go on with the job, serve {self.identity} again, or run it with no "
                f"--url and with --model {model} --model-version {version}"
            ) from None

    def _result(self, file: str, reply: Classification | Embedding) -> FileResult:
        if _identity_of(reply) != self.identity:
            raise SetupError(f"The files of {self.identity} were replaced during the job.")
        if isinstance(reply, Embedding):
            return FileResult(file, embedding=np.array(reply.embedding, np.float32))
        return FileResult(file, [(at.index, at.label, at.score) for at in reply.predictions])

    def _listed(self, name: str | None) -> Identity | None:
        for model in self._service.models():
            chosen = model.name == name if name else self._choice.task in model.default_for
            if chosen and model.version and self._choice.version in (None, model.version):
                return Identity(model.name, model.version, model.digest)
        return None

    def _answering(self) -> Identity:
        """A request waits for a load, is refused with the cause, or tells a version's digest."""
        task, name, version, head, *_ = self._choice
        reply = getattr(self._service, task)(ANY_PICTURE, model=name, version=version, output=head)
        return self._listed(reply.model) or _identity_of(reply)


def _identity_of(reply: Reply) -> Identity:
    return Identity(reply.model, reply.version, reply.digest)
