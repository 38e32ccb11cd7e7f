"""Choose which versions of a model to serve."""

import argparse

from foveate.commands import flags
from foveate.repository.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name")
    parser.add_argument("versions", nargs="+", metavar="version", help="the first is the default")
    flags.add_settings(parser, ["models"])


def run(arguments: argparse.Namespace) -> int:
    store, name = Store(flags.read_settings(arguments).models), arguments.name
    store.use(name, arguments.versions)
    default, *others = store.in_use(name)
    more = f" by default, and {', '.join(others)} on request" if others else ""
    print(f"{name} uses version {default}{more}")
    print("A running service switches when it gets SIGHUP or a load request.")
    return 0
