"""Label files as people have them. A model's own labels.txt is read by `labels` instead."""

import ast
import csv
import json
import re
from collections import Counter
from pathlib import Path

import yaml

from foveate.errors import ModelError, one_line
from foveate.repository.labels import labels_from_json, labels_from_lines, read_text

# A digit straight after a point or a colon belongs to a name, such as "1.5 litres" or "12:30".
_NUMBER_FIRST = re.compile(
    r'["[(]?(?P<number>\d+)(?:\.0(?=[,;\t]))?"?'
    r"(?:\s*(?P<mark>[.:](?!\d)|[],;)=|\t]|-(?=\s+\D))\s*|\s+)(?P<name>\S.*)"
)
_NUMBER_LAST = re.compile(r'(?P<name>.*\S)\s*(?P<mark>(?<!\d):|[,;=\t])\s*"?(?P<number>\d+)"?')
_LOOSE_FORMS = (r"(?P<number>\d+)[_-](?P<name>\D.*)", r"(?P<name>.*\D) (?P<number>\d+)")
_AMBIGUOUS = 'its numbers may be part of the names. Write "1: name", or JSON'
_HEADER = re.compile(r'"?[\w ]+"?(?:[,;\t] ?"?[\w ]+"?)')
_QUOTED = re.compile(r"""(["']).*\1""")
_SYNSET = re.compile(r"n\d{8}[\s:,;]+(\S.*)")


def import_labels(path: Path) -> tuple[list[str], str]:
    """The names in the order of the classes, and the form that they were read in."""
    if not (text := read_text(path)).strip():
        raise ModelError(f"{path} is empty")
    try:
        if path.suffix.lower() == ".json" or re.match(r"""\s*(\{|\[\s*["'[])""", text):
            return labels_from_literal(text), "a list or a map"
        if path.suffix.lower() in (".yaml", ".yml") or re.search(r"^names\s*:", text, re.M):
            return _from_yaml(text), "YAML's names"
        lines = (line.strip().rstrip(",;") for line in text.split("\n"))  # less empty cells
        if numbered := _by_number(list(filter(None, lines))):
            return numbered, "numbered lines"
    except (ValueError, yaml.YAMLError) as error:
        raise ModelError(f"{path}: {one_line(error)}") from None
    labels = labels_from_lines(text, path)
    synsets = list(filter(_SYNSET.fullmatch, labels))
    if len(synsets) > len(labels) / 2:  # the rest is a class such as "background"
        return [_name(label) for label in labels], "names after synset ids"
    return labels, "one name a line"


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
    return labels_from_json(
        document.get("names", document) if isinstance(document, dict) else document
    )


def _by_number(lines: list[str]) -> list[str] | None:
    """The names, if most lines carry their class's number."""
    for form in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = [form.fullmatch(line) for line in lines]
        entries = [match for match in matches if match]
        if len(entries) > len(lines) / 2:
            break
    else:
        _refuse_shuffled(lines)
        return None
    numbers = [int(entry["number"]) for entry in entries]
    from_one = sorted(numbers) == list(range(1, len(numbers) + 1))
    names = [_name(entry["name"]) for entry in entries]
    if not any(entry["mark"] for entry in entries):
        counted = sorted(numbers) == list(range(len(numbers)))
        if 0 not in numbers or _mostly_alike(
            names if counted else [n.partition(" ")[0] for n in names]
        ):
            if (from_one or counted) and numbers != sorted(numbers):
                raise ValueError(_AMBIGUOUS)
            return None  # "20 mph", "0 stars" and "0 to 2" are right as they stand
    for index, (line, match) in enumerate(zip(lines, matches, strict=True)):
        if not match and (index or not _HEADER.fullmatch(line)):
            cure = "A table may have two columns, number and name, under one header"
            raise ValueError(f"{line!r} has no number, but the other lines do. {cure}")
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"the number {Counter(numbers).most_common(1)[0][0]} is there twice")
    table = {number - from_one: name for number, name in zip(numbers, names, strict=True)}
    if missing := set(range(len(table))) - table.keys():
        cure = "If the numbers are part of the names, write a JSON list"
        raise ValueError(f"there is no label for class {min(missing)}. {cure}")
    return labels_from_json(table)


def _refuse_shuffled(lines: list[str]) -> None:
    """`fox 2` and `2_fox` may be whole names, which is harmless only if they stand in order."""
    for form in _LOOSE_FORMS:
        entries = [entry for line in lines if (entry := re.fullmatch(form, line))]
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
    return next(csv.reader([field], quotechar=field[0]))[0] if _QUOTED.fullmatch(field) else field
