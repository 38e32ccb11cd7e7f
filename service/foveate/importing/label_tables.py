"""Label files that are tables: a column of names, perhaps beside numbers and thresholds."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from foveate.importing.tables import plain_title, read_rows

_NAMES = (
    "name", "class name", "label name", "display name", "tag name", "names", "label", "labels",
    "class", "classes", "tag", "category",
)  # fmt: skip
_THRESHOLDS = ("threshold", "best threshold")
_INDEX = re.compile(
    r"|unnamed: 0|(.* |class|label)?(id|idx|index|number|num|no)|class|label|target"
)
_NO_INDEX = ("tag id", "count", *_THRESHOLDS)  # a tag's id is its site's, not the model's
_WHOLE = re.compile(r"\d+(\.0)?")

Item = TypeVar("Item")
Column = tuple[str, list[str]]
"""Its title, which may be empty, and its cells."""


def read_columns(text: str, is_csv: bool) -> list[Column]:
    """Empty unless the rows line up. Only a CSV file's single column can have a title."""
    try:
        rows = [cells for _, cells in read_rows(text.rstrip(), strict=True)]
    except csv.Error:
        return []
    while rows and not any(rows[-1]):
        rows.pop()
    if not any(any(cells[1:]) for cells in rows):
        names = [cells[0] if cells else "" for cells in rows]
        unnamed = names[:1] == ["0"] and not any(map(str.isdecimal, names[1:]))  # as pandas has it
        titled = is_csv and len(names) > 1 and (unnamed or plain_title(names[0]) in _NAMES)
        return [("", names[1:] if titled else names)]
    rows = list(filter(any, rows))
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        return []
    columns = [list(cells) for cells in zip(*rows, strict=True) if any(cells)]
    over_numbers = any(_is_whole(cells[1:]) and not _is_whole(cells) for cells in columns)
    named = any(plain_title(cell) in (*_NAMES, *_THRESHOLDS) for cell in rows[0])
    if over_numbers or (named and not any(map(_is_whole, columns))):
        return [(plain_title(cells[0]), cells[1:]) for cells in columns]
    return [("", cells) for cells in columns]


def from_columns(columns: list[Column]) -> tuple[list[str], list[float] | None] | None:
    """The names and thresholds in the order of the classes, or None if the lines are whole names.

    Raises ValueError.
    """
    titled = dict(columns)
    texts = [cells for title, cells in columns if not (_is_whole(cells) or title in _THRESHOLDS)]
    named = [titled[title] for title in _NAMES if title in titled]
    if named:
        names = next((cells for cells in named if cells in texts), named[0])
    elif len(texts) == 1:
        names = texts[0]
    elif any(titled):
        raise ValueError("can't tell which column holds the names. Head it `name`")
    else:
        return None
    numbers = _class_numbers([column for column in columns if column[1] is not names])
    limits = next((titled[title] for title in _THRESHOLDS if title in titled), None)
    order = in_class_order(range(len(names)), numbers or range(len(names)))
    return [names[at] for at in order], [_threshold(limits[at]) for at in order] if limits else None


def in_class_order(items: Sequence[Item], numbers: Sequence[int]) -> list[Item]:
    """The numbers may start at 0 or at 1. Raises ValueError."""
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"the number {Counter(numbers).most_common(1)[0][0]} is there twice")
    if not is_count(numbers):
        missing = min(set(range(len(numbers))) - set(numbers))
        cure = "If the numbers are part of the names, write a JSON list"
        raise ValueError(f"there is no label for class {missing}. {cure}")
    return [items[at] for at in sorted(range(len(items)), key=numbers.__getitem__)]


def _class_numbers(columns: list[Column]) -> list[int] | None:
    """None if the rows' own order is that of the classes."""
    whole = [
        (title, [int(cell.removesuffix(".0")) for cell in cells])
        for title, cells in columns
        if _is_whole(cells) and title not in _NO_INDEX
    ]
    indexes = [each for each in whole if _INDEX.fullmatch(each[0])]
    if not (any(title for title, _ in indexes) or "tag id" in dict(columns)):
        for title, numbers in whole:
            if is_count(numbers) and numbers != sorted(numbers) and not _INDEX.fullmatch(title):
                raise ValueError(
                    f"can't tell whether the column {title!r} numbers the classes. "
                    "Head it `id` if it does, and remove it if not"
                )
    # pandas numbers the rows in a column with no title, whatever their classes are.
    indexes = [each for each in indexes if each[0] not in ("", "unnamed: 0")] or indexes
    counting = [numbers for _, numbers in indexes if is_count(numbers)]
    if len({tuple(in_class_order(range(len(each)), each)) for each in counting}) > 1:
        raise ValueError("two columns number the classes differently. Remove one")
    return next(iter(counting or [numbers for _, numbers in indexes]), None)


def is_count(numbers: Sequence[int]) -> bool:
    return any(sorted(numbers) == list(range(first, first + len(numbers))) for first in (0, 1))


def _is_whole(cells: list[str]) -> bool:
    return all(map(_WHOLE.fullmatch, cells))


def _threshold(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))  # as spreadsheets in much of the world write it
    except ValueError:
        raise ValueError(f"the threshold {cell!r} is not a number") from None
