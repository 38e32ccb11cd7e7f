"""Add a model from the catalogue, an ONNX file, a checkpoint or huggingface.co."""

import argparse
import os
import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from foveate.commands import add_flags, flags
from foveate.errors import SetupError
from foveate.monitoring.logs import printable
from foveate.repository.store import Store

if TYPE_CHECKING:
    from foveate.importing.sources.findings import Question

add_arguments = add_flags.add_arguments

_BY_ASSUME = ("labels", "geometry", "output range")
"""The command to paste leaves these topics to --assume, which gives their usual answers."""


def run(arguments: argparse.Namespace) -> int:
    from foveate.importing import storing  # slow to import
    from foveate.importing.deducing.deduce import OpenQuestions
    from foveate.importing.deducing.examples import Unconvincing
    from foveate.importing.sources.reading import PYTORCH_SUFFIXES, NeedsPyTorch

    settings = flags.read_settings(arguments)
    store, choices = Store(settings.models), add_flags.choices(arguments, settings)
    name = arguments.name or _own_name(arguments.source, PYTORCH_SUFFIXES)
    try:
        added = storing.add(store, arguments.source, name, choices, arguments.new_version)
    except FileExistsError:
        cure = "Remove it, or pass --name or --new-version."
        raise SetupError(f"There is a model {name} already. {cure}") from None
    except NeedsPyTorch:
        # `make pytorch` puts it beside this environment, since it would break a GPU's packages.
        if (command := Path(f"{sys.prefix}-pytorch/bin/foveate")).exists():
            os.execv(command, [command, *arguments.words])
        raise
    except OpenQuestions as error:
        if error.table:
            _print(["How each way did on the examples:", *error.table], sys.stdout)
        _print(_asking(arguments, error.questions, error.measurable), sys.stderr)
        return 2
    except Unconvincing as error:
        _print(error.table, sys.stdout)
        raise
    spec = added.manifest.input.model_dump(exclude_none=True)
    print(f"Added {name} to {store.folder}")
    print("Its input:", ", ".join(f"{key} {value}" for key, value in spec.items()))
    _print((f"  {line}" for line in added.report), sys.stdout)
    if arguments.new_version and added.version in store.in_use(name):
        print(f"It is version {added.version}, and is the one in use.")
    elif arguments.new_version:
        print(how_to_use(name, added.version, arguments.models))
    return 0


def how_to_use(name: str, version: str, models: str | None) -> str:
    where = f" --models {shlex.quote(models)}" if models else ""
    return f"It is version {version}. To put it in use, run `foveate use {name} {version}{where}`."


def _asking(
    arguments: argparse.Namespace, questions: list["Question"], measurable: bool
) -> Iterator[str]:
    yield f"foveate: Nothing was stored, because {arguments.source} leaves this open:"
    yield from (f"  - {question.text}" for question in questions)
    if any(question.topic == "levels" for question in questions):
        questions = [each for each in questions if not (each.usual and each.topic in _BY_ASSUME)]
    if measurable and not arguments.examples:
        yield "If you don't know, pass --examples with a folder of labelled pictures to find out."
    yield "Change these answers to your model's, and run:"
    yield f"  foveate {shlex.join(arguments.words)} {' '.join(each.flags for each in questions)}"


def _print(lines: Iterable[str], file: TextIO) -> None:
    print(*map(printable, lines), sep="\n", file=file)


def _own_name(source: str, weights_suffixes: tuple[str, ...]) -> str:
    path = Path(source.removeprefix("hf:"))
    if path.is_dir():
        return Path(os.path.normpath(path.absolute())).name  # it may be given as "."
    return path.stem if path.suffix in (".onnx", *weights_suffixes) else path.name
