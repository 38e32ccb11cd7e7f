"""The model that a command asks: in this process, or on the service that `--url` names."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from foveate.commands import client
from foveate.commands.targets.base import Choice, RowTaskName, Target
from foveate.commands.targets.earlier import ANY_PICTURE, answers, fix, options

__all__ = ["ANY_PICTURE", "Target", "add_arguments", "answers", "fix", "opened", "options"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--head", metavar="OUTPUT", help="for a model that has several outputs")
    client.add_in_flight(parser)
    client.add_arguments(parser)


@contextmanager
def opened(
    arguments: argparse.Namespace, task: RowTaskName, name: str | None, version: str | None
) -> Iterator[Target]:
    """A refusal that leaves the block ends the command."""
    from foveate.commands.targets.remote import RemoteTarget

    given = {"url": None, **vars(arguments), "model": name, "model_version": version}
    choice = Choice(task, name, version, *map(given.get, ["head", "bits", "in_flight"]))
    with client.connect(argparse.Namespace(**given), task) as service:
        yield RemoteTarget(service, choice)
