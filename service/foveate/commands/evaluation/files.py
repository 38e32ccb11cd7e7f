"""Writes the files of `--output` and `--report`, and never over a file of the user's own."""

import csv
import io
import os
from collections.abc import Mapping
from pathlib import Path

from foveate.commands.evaluation.answers import Version
from foveate.commands.evaluation.scores import Comparison
from foveate.commands.results import inert
from foveate.errors import SetupError
from foveate.system import durable

# No title is `label`, which `evaluate` and `teach` would read back as the class.
_TITLES = "file", "class", "best_label", "score", "error"
_AGAINST_TITLES = "against_label", "against_score", "agree"


def check_free(path: Path | None, suffix: str, replaces: str | None = None) -> None:
    """Refuses a bad name before any work. A file that begins with `replaces` may be overwritten."""
    if not path:
        return
    if path.suffix.lower() != suffix:
        raise SetupError(f"Can't write {path}: end its name in {suffix}.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise SetupError(f"Can't write {path}: its folder is missing or read-only.")
    if os.path.lexists(path) and not (replaces and _begins_with(path, replaces.encode())):
        raise SetupError(f"{path} exists already. Delete it, or choose another name.")


def write(path: Path, text: str) -> None:
    """The bytes of a file's name that are not UTF-8 are written as escapes."""
    try:
        durable.write_text(path, text.encode(errors="backslashreplace").decode())
    except OSError as error:
        raise SetupError(f"Can't write {path}: {error.strerror}") from None


def rows(classes: Mapping[Path, str], chosen: Version, comparison: Comparison | None) -> str:
    """Gives CSV with a header, and then a row for each picture in `classes`."""

    def said(version: Version, file: Path) -> list[str | float]:
        answer = version.answers.get(file)
        return [inert(answer.label), float(f"{answer.score:.6g}")] if answer else ["", ""]

    text = io.StringIO()
    csv.writer(text).writerow(_TITLES + (_AGAINST_TITLES if comparison else ()))
    # Text is quoted, since some spreadsheets also split at a semicolon.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    errors = chosen.errors | (comparison.second.errors if comparison else {})
    for file, name in classes.items():
        row = [inert(str(file)), inert(name), *said(chosen, file), inert(errors.get(file, ""))]
        if comparison:
            agree = {True: "yes", False: "no", None: ""}[comparison.agreed.get(file)]
            row += [*said(comparison.second, file), agree]
        writer.writerow(row)
    return text.getvalue()


def _begins_with(path: Path, start: bytes) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(len(start)) == start
