"""Delete a model, or one version of it, from the models folder."""

import argparse

from foveate.commands import flags
from foveate.repository.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name")
    parser.add_argument("version", nargs="?", help="by default all of them")
    flags.add_settings(parser, ["models"])


def run(arguments: argparse.Namespace) -> int:
    name, version = arguments.name, arguments.version
    Store(flags.read_settings(arguments).models).remove(name, version)
    print(f"Removed version {version} of {name}" if version else f"Removed {name}")
    return 0
