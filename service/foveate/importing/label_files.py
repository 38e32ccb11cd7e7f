"""Label files as people have them. A model's own labels.txt is read by `labels` instead."""

import ast
import json
import re
from collections import Counter
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import yaml

from foveate.errors import ModelError, one_line
from foveate.importing.label_tables import (
    from_columns,
    in_class_order,
    is_comment,
    is_count,
    read_columns,
)
from foveate.repository.labels import labels_from_json, labels_from_lines, read_text
from foveate.system.folders import refuse_url

# A digit straight after a point or a colon belongs to a name, such as "1.5 litres" or "12:30".
_NUMBER_FIRST = re.compile(
    r"[\[(]?(?P<number>\d+)"
    r"(?:\s*(?P<mark>[.:](?!\d)|[],;)=|\t]|-(?=\s+\D))\s*|\s+)(?P<name>\S.*)"
)
_NUMBER_LAST = re.compile(r"(?P<name>.*\S)\s*(?P<mark>(?<!\d):|[,;=\t])\s*(?P<number>\d+)")
_SPACED_LAST = re.compile(r"(?P<name>.*\S)\s+(?P<number>\d+)")
_LOOSE_FORMS = (re.compile(r"(?P<number>\d+)[_-](?P<name>\D.*)"), _SPACED_LAST, _NUMBER_LAST)
_AMBIGUOUS = 'its numbers may be part of the names. Write "1: name", or JSON'
_QUOTED = re.compile(r"""(["'])(?P<name>.*)\1""")
_SYNSET = re.compile(r"n\d{8}[\s:,;]+(\S.*)")


class LabelFile(NamedTuple):
    labels: list[str]
    """The names, in the order of the classes."""
    form: str
    """What the file was read as."""
    thresholds: list[float] | None = None
    prompts: list[str] | None = None
    """For a zero-shot model, each label's own text. An empty one stands for the usual prompt."""


def import_labels(path: Path) -> LabelFile:
    refuse_url(path)
    if not (text := read_text(path)).strip():
        raise ModelError(f"{path} is empty")
    suffix = path.suffix.lower()
    try:
        if suffix == ".json" or re.match(r"""\s*(\{|\[\s*["'[])""", text):
            return LabelFile(labels_from_literal(text), "a list or a map")
        if suffix in (".yaml", ".yml") or re.search(r"^names\s*:", text, re.M):
            return LabelFile(_from_yaml(text), "YAML's names")
        columns = read_columns(text, is_csv=suffix in (".csv", ".tsv"))
        if len(columns) == 1:
            text = "\n".join(" ".join(cell.split()) for cell in columns[0][1])
        elif columns and (table := from_columns(columns)):
            labels = labels_from_json(list(map(_name, table.names)))
            return LabelFile(labels, "a table", table.thresholds, table.prompts)
        lines = (line.strip().rstrip(",") for line in text.split("\n"))  # as in a printed map
        if numbered := _by_number(list(dropwhile(is_comment, filter(None, lines)))):
            return LabelFile(numbered, "numbered lines")
    except (ValueError, yaml.YAMLError) as error:
        raise ModelError(f"{path}: {one_line(error)}") from None
    labels = labels_from_lines(text, path)
    synsets = list(filter(_SYNSET.fullmatch, labels))
    if len(synsets) > len(labels) / 2:  # the rest is a class such as "background"
        return LabelFile([_name(label) for label in labels], "names after synset ids")
    return LabelFile(labels, "one name a line")


def labels_from_literal(text: str) -> list[str]:
    """Takes JSON, or a list or dict as Python prints it. Raises ValueError."""
    try:
        value = json.loads(text)
    except ValueError as not_json:
        try:
            value = ast.literal_eval(text.strip())
        except (ValueError, SyntaxError, TypeError):
            raise not_json from None
    return labels_from_json(value)


def _from_yaml(text: str) -> list[str]:
    document = yaml.load(text, yaml.BaseLoader)  # all strings: a class may be named "no" or "7"
    return labels_from_json(document)


def _by_number(lines: list[str]) -> list[str] | None:
    """Gives the names in order if most lines carry their class's number, or else None."""
    for form in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = [form.fullmatch(line) for line in lines]
        entries = [match for match in matches if match]
        if len(entries) > len(lines) / 2 and (form is _NUMBER_FIRST or _are_distinct(entries)):
            break
    else:
        _refuse_shuffled(lines)
        return _without_last_numbers(lines)
    numbers = [int(entry["number"]) for entry in entries]
    names = [_name(entry["name"]) for entry in entries]
    if not any(entry["mark"] for entry in entries):
        from_zero = sorted(numbers) == list(range(len(numbers)))
        words = names if from_zero else [name.partition(" ")[0] for name in names]
        if 0 not in numbers or _mostly_alike(words):
            if is_count(numbers) and numbers != sorted(numbers):
                raise ValueError(_AMBIGUOUS)
            return None  # "20 mph", "0 stars" and "0 to 2" are right as they stand
    if None in matches:
        cure = "In a table, quote the names that hold a comma"
        line = lines[matches.index(None)]
        raise ValueError(f"{line!r} has no number, but the other lines do. {cure}")
    return labels_from_json(in_class_order(names, numbers))


def _without_last_numbers(lines: list[str]) -> list[str] | None:
    """Reads `barn 0` and `cliff 1` as numbered. `Grade 0` and `Grade 1` are whole names."""
    entries = [entry for line in lines if (entry := _SPACED_LAST.fullmatch(line))]
    numbers = [int(entry["number"]) for entry in entries]
    counts = len(numbers) == len(lines) > 1 and is_count(numbers) and numbers == sorted(numbers)
    if counts and _are_distinct(entries):
        return labels_from_json([_name(entry["name"]) for entry in entries])
    return None


def _are_distinct(entries: list[re.Match[str]]) -> bool:
    return len({entry["name"] for entry in entries}) == len(entries)


def _refuse_shuffled(lines: list[str]) -> None:
    """`fox 2` and `2_fox` may be whole names, which is harmless only if they stand in order."""
    for form in _LOOSE_FORMS:
        entries = [entry for line in lines if (entry := form.fullmatch(line))]
        numbers = [int(entry["number"]) for entry in entries]
        # Training sorts its folders as text, which puts "class 10" before "class 2".
        in_order = any(numbers == sorted(numbers, key=key) for key in (int, str, "{}_".format))
        if sorted(numbers) == list(range(len(lines))) and not in_order:
            raise ValueError(_AMBIGUOUS)


def _mostly_alike(names: list[str]) -> bool:
    return len(names) > 1 and Counter(names).most_common(1)[0][1] > len(names) / 2


def _name(field: str) -> str:
    if synset := _SYNSET.fullmatch(field):
        field = synset[1]
    return quoted["name"] if (quoted := _QUOTED.fullmatch(field)) else field
