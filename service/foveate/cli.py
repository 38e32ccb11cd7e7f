"""The `foveate` command."""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from pydantic import ValidationError

from foveate import __version__
from foveate.errors import SetupError, explain
from foveate.monitoring import logs
from foveate.system import libraries

_COMMANDS = (
    "serve",
    "classify",
    "embed",
    "stylize",
    "evaluate",
    "add",
    "teach",
    "quantize",
    "use",
    "list",
    "remove",
    "build",
    "doctor",
)


def build_parser(names: Sequence[str] = _COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="foveate", description="Pictures to labels, fast.")
    parser.add_argument("--version", action="version", version=f"foveate {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in names:
        module = importlib.import_module(f"foveate.commands.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    libraries.configure()
    # NumPy's threads spin while they wait. On busy cores that makes `teach` fit five times slower.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # Python's last collections take a fifth of a short command's time
    words = sys.argv[1:] if argv is None else argv
    # The other commands' imports would add half again to this one's start.
    named = [word for word in words[:1] if word in _COMMANDS]
    arguments = build_parser(named or _COMMANDS).parse_args(words)
    arguments.words = words
    logs.configure("plain")
    try:
        return int(arguments.run(arguments))
    except SetupError as error:
        message = str(error)
    except ValidationError as error:
        message = explain(error.errors())
    except BrokenPipeError:  # as when piped into `head`
        return 141
    except KeyboardInterrupt:
        return 130
    print(f"foveate: {logs.printable(message)}", file=sys.stderr)
    return 2
