"""The service that a command sends pictures to: a given one, or one that runs just for it."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from foveate import startup
from foveate.client import Client
from foveate.client.asynchronous import ModelChoice
from foveate.client.private import PrivateClient, private_settings
from foveate.client.streams import IN_FLIGHT
from foveate.commands import flags
from foveate.errors import RequestError, SetupError
from foveate.repository.manifest import Task
from foveate.repository.store import Store
from foveate.settings import Settings
from foveate.startup import DEFAULT_STYLE

_NONE_YET = {
    "stylize": f"There is no style yet. Run `foveate add {DEFAULT_STYLE}`.",
    "embed": "There is no embedding model yet. Add one with `foveate add SOURCE --task embed`.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help="a running service; without one, the model runs here")
    parser.add_argument("--api-key", metavar="KEY", help="for --url [FOVEATE_API_KEY]")
    parser.add_argument("--model", default="", help="by default the service's own choice")
    parser.add_argument(
        "--model-version", "--version", metavar="N", help="by default the model's version in use"
    )
    flags.add_settings(parser, ["models", "device"])


def add_in_flight(parser: argparse.ArgumentParser) -> None:
    help = "how many pictures are sent at once [%(default)s]"
    parser.add_argument("--in-flight", type=positive, default=IN_FLIGHT, metavar="N", help=help)


def model_choice(arguments: argparse.Namespace) -> ModelChoice:
    return {"model": arguments.model or None, "version": arguments.model_version}


@contextmanager
def connect(arguments: argparse.Namespace, task: Task) -> Iterator[Client]:
    """A refusal that leaves the block ends the command. A private service loads one model."""
    client: Client
    if arguments.url:
        client = Client(arguments.url, api_key=arguments.api_key)
    else:
        settings = private_settings(**flags.given_settings(arguments))
        name = settings.default_model = _local_model(settings, arguments.model, task)
        version = arguments.model_version
        client = PrivateClient(settings, [f"{name}:{version}" if version else name])
    try:
        with client:
            yield client
    except RequestError as error:
        raise SetupError(str(error)) from None


def describe(error: RequestError | OSError) -> str:
    """Why a file failed, to be shown beside its name."""
    return f"{error.strerror}." if isinstance(error, OSError) else str(error)


def _local_model(settings: Settings, name: str, task: Task) -> str:
    if not name and task == "classify":
        return startup.prepare_models(settings)
    known = Store(settings.models).names_for(task)
    if not name and not known:
        raise SetupError(_NONE_YET[task])
    if name and name not in known:
        raise SetupError(
            f"{name!r} is not among the models to {task}: {', '.join(known) or 'none'}"
        )
    return name or (DEFAULT_STYLE if DEFAULT_STYLE in known else known[0])


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
