"""The model that a command asks: in this process, or on the service that `--url` names.

Each of the two ways takes a fifth of a second to import, so a command imports only its own.
"""

import argparse
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from foveate.commands import client
from foveate.commands.targets.base import Choice, RowTaskName, Target
from foveate.errors import RequestError, SetupError

if TYPE_CHECKING:
    from foveate.client import Client

__all__ = ["Target", "add_arguments", "connect", "opened", "refusals_ending_the_command"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--head", metavar="OUTPUT", help="for a model that has several outputs")
    help = "the most pictures to work on at once; by default enough to keep the model busy"
    parser.add_argument("--in-flight", type=client.positive, metavar="N", help=help)
    client.add_arguments(parser)


@contextmanager
def opened(
    arguments: argparse.Namespace,
    task: RowTaskName,
    name: str | None,
    version: str | None,
    pictures: int | None = None,
) -> Iterator[Target]:
    """`pictures` is how many will be asked at most, if that is known."""
    given = vars(arguments)
    choice = Choice(task, name, version, *map(given.get, ["head", "bits", "in_flight"]))
    with refusals_ending_the_command():
        if given.get("url"):
            from foveate.commands.targets.remote import RemoteTarget

            with connect(arguments) as service:
                yield RemoteTarget(service, choice)
        else:
            from foveate.commands.targets.local import LocalTarget, open_session

            with closing(open_session(arguments, task, name, version, pictures)) as session:
                yield LocalTarget(session, choice)


def connect(arguments: argparse.Namespace) -> "Client":
    from foveate.client import Client

    return Client(arguments.url, api_key=arguments.api_key, tls_ca=arguments.tls_ca)


@contextmanager
def refusals_ending_the_command() -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        # The option `output` has another name here, where --output is a file.
        raise SetupError(re.sub("^output:", "--head:", str(error))) from None
