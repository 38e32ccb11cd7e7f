"""Delete a model from the models folder."""

import argparse

from foveate.commands import flags
from foveate.repository.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name")
    flags.add_settings(parser, ["models"])


def run(arguments: argparse.Namespace) -> int:
    Store(flags.read_settings(arguments).models).remove(arguments.name)
    print(f"Removed {arguments.name}")
    return 0
