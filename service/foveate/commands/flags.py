"""Makes a command's flags from the settings, and reads them back."""

import argparse
from collections.abc import Iterable
from typing import Any

from foveate.settings import Settings, flag, variable


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        field = Settings.model_fields[name]
        default = field.default
        shown = ",".join(map(str, default)) if isinstance(default, list) else default
        help = f"{field.description} [{variable(name)}{f'={shown}' if shown else ''}]"
        form: dict[str, Any] = {"metavar": name.rpartition("_")[2].upper()}
        if field.annotation is bool:
            form = {"action": argparse.BooleanOptionalAction}
        parser.add_argument(flag(name), help=help.replace("%", "%%"), **form)


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    given = vars(arguments)
    return {name: given[name] for name in Settings.model_fields if given.get(name) is not None}


def read_settings(arguments: argparse.Namespace, **more: Any) -> Settings:
    """A flag wins over its variable. Faulty keys stop only a command that has use for them."""
    unused: dict[str, Any] = {} if "api_keys" in arguments else {"api_keys": []}
    return Settings(**given_settings(arguments) | unused | more)
