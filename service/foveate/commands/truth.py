"""The right class of each picture: from a subfolder for each class, or from a CSV file."""

import csv
import os
import sys
from pathlib import Path

from foveate.commands import walk
from foveate.errors import SetupError
from foveate.importing.tables import Row, plain_title, read_rows
from foveate.monitoring.logs import printable
from foveate.system.folders import refuse_url

SOURCE_HELP = "a folder with a subfolder for each class, or a CSV file of pictures and classes"
_CLASS_COLUMNS = ("class name", "label name", "label", "class", "category", "truth", "target")


def read_truth(path: Path) -> dict[Path, str]:
    """Gives each picture's class, or "" if it has none. Refuses a source that gives no class."""
    truth = read_pictures(path)
    if not any(truth.values()):
        raise SetupError(
            f"{path} gives no picture a class. Give a folder with a subfolder for each class, "
            "or a CSV file with rows such as `photos/1.jpg,dog`."
        )
    return truth


def read_pictures(path: Path) -> dict[Path, str]:
    """Does what `read_truth` does, but takes a source in which no picture has a class."""
    refuse_url(path)
    try:
        return _from_folders(path) if path.is_dir() else _from_csv(path)
    except OSError as error:
        raise SetupError(f"Can't read {path}: {error.strerror}") from None


def with_a_class(truth: dict[Path, str]) -> dict[Path, str]:
    """Leaves out the pictures that have no class, and says so."""
    if loose := [file for file, name in truth.items() if not name]:
        message = (
            f"Left out {walk.counted(len(loose), 'picture')} with no class, such as {loose[0]}."
        )
        print(printable(f"foveate: {message}"), file=sys.stderr)
    return {file: name for file, name in truth.items() if name}


def class_folders(path: Path) -> list[str]:
    """Lists the subfolders, even those with no picture. A CSV file has none."""
    entries = walk.folders_and_pictures(path, walk.Skipped()) if path.is_dir() else []
    return [name for name, is_folder in entries if is_folder]


def _from_folders(root: Path) -> dict[Path, str]:
    truth: dict[Path, str] = {}
    skipped = walk.Skipped()
    for name, is_folder in walk.folders_and_pictures(root, skipped):
        if is_folder:
            truth |= dict.fromkeys(walk.pictures_under(root / name, skipped), name)
        else:
            truth[root / name] = ""
    skipped.report()
    return truth


def _from_csv(path: Path) -> dict[Path, str]:
    def file_column_of(cells: list[str]) -> int | None:
        for at, cell in enumerate(cells if len(cells) > 1 else []):
            if walk.named_like_a_picture(cell) or os.path.isfile(path.parent / cell):  # noqa: PTH113
                return at
        return None

    try:
        rows = [row for row in read_rows(path.read_text("utf-8-sig")) if any(row[1])]
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not CSV in UTF-8. Save it as CSV UTF-8.") from None
    except csv.Error:
        raise SetupError(f"{path} must be CSV, with a picture and its class on each row.") from None
    header: list[str] = []
    for first, (_, cells) in enumerate(rows):
        if (file_column := file_column_of(cells)) is not None:
            return _from_rows(path, header, rows[first:], file_column)
        header = cells  # a title may stand above it
    return {}


def _from_rows(path: Path, header: list[str], rows: list[Row], file_column: int) -> dict[Path, str]:
    class_column = _class_column(path, header, rows, file_column)
    truth: dict[Path, str] = {}
    for line, cells in rows:
        if cells == header:  # as where files were joined
            continue
        if header and any(cells[len(header) :]) and len(header) > class_column:
            raise SetupError(f"{path}: line {line} has more cells than the header. Quote its text.")
        name, label = (cells[at] if at < len(cells) else "" for at in (file_column, class_column))
        if not name:
            raise SetupError(f"{path}: line {line} names no picture.")
        if truth.setdefault(path.parent / name.replace("\\", "/"), label) != label:
            raise SetupError(
                f"{path}: line {line} gives {name} a second class, {label!r}. A picture has one."
            )
    return truth


def _class_column(path: Path, header: list[str], rows: list[Row], file_column: int) -> int:
    titles = list(map(plain_title, header))
    for title in _CLASS_COLUMNS:
        if title in titles:
            return titles.index(title)
    others = {at for _, cells in rows for at, cell in enumerate(cells) if cell} - {file_column}
    if len(others) != 1:
        raise SetupError(
            f"{path}: can't tell which column holds the class. Head it `label` in the first row."
        )
    return others.pop()
