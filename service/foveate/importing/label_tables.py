"""Label files that are tables: a column of names, perhaps with numbers, thresholds or prompts."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile
from typing import NamedTuple, TypeVar

from foveate.importing.tables import plain_title, read_rows

_NAMES = (
    "name", "class name", "label name", "display name", "tag name", "names", "label", "labels",
    "class", "classes", "tag", "category",
)  # fmt: skip
_THRESHOLDS = ("threshold", "best threshold")
_PROMPT = "prompt"
_INDEX = re.compile(
    r"|#|unnamed: 0|(.* |class|label)?(id|idx|index|number|num|no)|class|label|target"
)
_NO_INDEX = ("tag id", "count", *_THRESHOLDS)  # a tag's id is its site's, not the model's
_WHOLE = re.compile(r"\d+(\.0)?")
_MOST_TITLE_ROWS = 8

Item = TypeVar("Item")
Column = tuple[str, list[str]]
"""A column's title, which may be empty, and its cells."""


class LabelTable(NamedTuple):
    """Each list is in the order of the classes."""

    names: list[str]
    thresholds: list[float] | None
    prompts: list[str] | None


def read_columns(text: str, is_csv: bool) -> list[Column]:
    """Gives no columns unless the rows line up. A title or comment above a table is passed over."""
    try:
        rows = [cells for _, cells in read_rows(text.rstrip(), strict=True)]
    except csv.Error:
        return []
    while rows and not any(rows[-1]):
        rows.pop()
    if not any(any(cells[1:]) for cells in rows):
        names = [cells[0] if cells else "" for cells in rows]
        return [("", _below_header(names) if is_csv else names)]
    rows = list(filter(any, rows))
    columns = _columns(_below_title(rows))
    # With no header and no numbers, the first rows may as well be names that have no comma.
    is_table = any(title or _is_whole(cells) for title, cells in columns)
    return columns if is_table else _columns(rows)


def from_columns(columns: list[Column]) -> LabelTable | None:
    """Gives None if the lines are whole names that hold commas. Raises ValueError."""
    titled = dict(columns)
    others = (*_THRESHOLDS, _PROMPT)
    texts = [cells for title, cells in columns if not (_is_whole(cells) or title in others)]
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
    return LabelTable(
        [names[at] for at in order],
        [_threshold(limits[at]) for at in order] if limits else None,
        [" ".join(titled[_PROMPT][at].split()) for at in order] if _PROMPT in titled else None,
    )


def is_comment(line: str) -> bool:
    return bool(re.match(r"(#+|//)\s*[^\d\s#]", line))  # "#" alone heads a column of numbers


def _below_title(rows: list[list[str]]) -> list[list[str]]:
    """A table starts at its header, or else at the first row that has several cells."""
    rows = list(dropwhile(lambda cells: not any(cells[1:]) or is_comment(cells[0]), rows))
    for at, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
        if any(map(_WHOLE.fullmatch, cells)):  # below a class's row, "tag" is a name
            break
        if _is_header(cells):
            return rows[at:]
    return rows


def _is_header(cells: list[str]) -> bool:
    return any(plain_title(cell) in (*_NAMES, *_THRESHOLDS, _PROMPT) for cell in cells)


def _below_header(names: list[str]) -> list[str]:
    """A CSV file's single column may have a header, and a title or comment above that."""
    for at, name in enumerate(names[:-1][:_MOST_TITLE_ROWS]):
        unnamed = name == "0" and not any(map(str.isdecimal, names[at + 1 :]))  # as pandas has it
        stands_apart = all(map(is_comment, names[:at])) or not names[at - 1]
        if stands_apart and (unnamed or plain_title(name) in _NAMES):
            return names[at + 1 :]
    return names


def _columns(rows: list[list[str]]) -> list[Column]:
    """Splits rows that line up. A row may leave out its prompt if that comes last."""
    if rows and plain_title(rows[0][-1]) == _PROMPT:
        rows = [[*cells, ""] if len(cells) == len(rows[0]) - 1 else cells for cells in rows]
        if long := [cells for cells in rows if len(cells) > len(rows[0])]:
            raise ValueError(f"the row of {long[0][0]!r} has too many cells. Quote its prompt")
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        return []
    columns = [list(cells) for cells in zip(*rows, strict=True) if any(cells)]
    over_numbers = any(_is_whole(cells[1:]) and not _is_whole(cells) for cells in columns)
    if over_numbers or (_is_header(rows[0]) and not any(map(_is_whole, columns))):
        return [(plain_title(cells[0]), cells[1:]) for cells in columns]
    return [("", cells) for cells in columns]


def in_class_order(items: Sequence[Item], numbers: Sequence[int]) -> list[Item]:
    """Sorts the items by their numbers, which may start at 0 or at 1. Raises ValueError."""
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"the number {Counter(numbers).most_common(1)[0][0]} is there twice")
    if not is_count(numbers):
        missing = min(set(range(len(numbers))) - set(numbers))
        cure = "If the numbers are part of the names, write a JSON list"
        raise ValueError(f"there is no label for class {missing}. {cure}")
    return [items[at] for at in sorted(range(len(items)), key=numbers.__getitem__)]


def _class_numbers(columns: list[Column]) -> list[int] | None:
    """Gives each row's class, or None if the rows' own order is that of the classes."""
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
    with suppress(ValueError):
        # Spreadsheets in much of the world write a decimal comma.
        if math.isfinite(number := float(cell.replace(",", "."))):
            return number
    raise ValueError(f"the threshold {cell!r} is not a number")
