"""Checks the examples that `teach` is given, and says how well they taught."""

import unicodedata
from collections import Counter
from itertools import compress
from pathlib import Path

import numpy as np

from foveate.commands.classes import plain_name
from foveate.commands.evaluation.answers import Answer, warn
from foveate.commands.evaluation.scores import Accuracy, describe
from foveate.commands.truth import class_folders, read_truth, with_a_class
from foveate.commands.walk import counted
from foveate.errors import SetupError
from foveate.teaching.fitting import Examples, Fitted
from foveate.teaching.head import NONE_OF_THESE

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_ENOUGH_PICTURES, _ENOUGH_RECALL = 10, 0.8
_SURE = 0.7  # another class's score, above which an example looks mislabelled
_MOST_LISTED = 10


def read(source: Path, takes_counter_examples: bool) -> tuple[dict[Path, str], list[str]]:
    """Returns each picture's label, and the classes in order, which leave out "none of these"."""
    named = with_a_class(read_truth(source))
    labels = {name: _label(name) for name in {*named.values(), *class_folders(source)}}
    classes = sorted(
        set(labels.values()) - {NONE_OF_THESE}, key=lambda each: (each.casefold(), each)
    )
    _check_names(source, classes)
    truth = {file: labels[name] for file, name in named.items()}
    if NONE_OF_THESE in truth.values() and not takes_counter_examples:
        warn(f'Left out the examples of "{NONE_OF_THESE}", since the model will always answer.')
        truth = {file: label for file, label in truth.items() if label != NONE_OF_THESE}
    check_sizes(truth, classes)
    return truth, classes


def check_sizes(truth: dict[Path, str], classes: list[str], which: str = "") -> None:
    counts = Counter(truth.values())
    if small := [name for name in classes if counts[name] < 2]:
        sizes = [f"{name!r} has {counted(counts[name], 'picture')}" for name in small]
        raise SetupError(
            f"A class needs at least two pictures{which and ' '}{which}, but {_listed(sizes)}. "
            "Add more, or take the class out."
        )


def check_variety(examples: Examples, classes: list[str]) -> None:
    counts = examples.copies.distinct()
    if same := [repr(name) for at, name in enumerate(classes) if counts[at] < 2]:
        raise SetupError(
            f"A class needs at least two different pictures, but there are only copies of one in "
            f"{_listed(same)}. Add more, or take the class out."
        )


class Review:
    """Says what the held-out examples show, and what would make the next version better."""

    def __init__(
        self, truth: dict[Path, str], labels: list[str], examples: Examples, fitted: Fitted
    ) -> None:
        files, self._examples, self._labels = list(truth), examples, labels
        held = {
            files[fitted.tested[at]]: Answer([labels[row.argmax()]], float(row.max()))
            for at in np.argsort(fitted.tested)
            for row in [fitted.scores[at]]
        }
        self.accuracy = Accuracy(held, truth)

    def summary(self) -> list[str]:
        accuracy = self.accuracy
        lines = [f"On {accuracy.total} held-out examples:", accuracy.top_1_line()]
        if NONE_OF_THESE in self._labels:
            got = [
                a.label for f, a in accuracy.answers.items() if accuracy.truth[f] != NONE_OF_THESE
            ]
            refused = got.count(NONE_OF_THESE)
            lines.append(f'{refused} of the {len(got)} that have a class got "{NONE_OF_THESE}".')
        if copies := len(accuracy.truth) - len(self._examples.copies.groups):
            lines.append(f"Copies and near-copies are not counted. There were {copies}.")
        classes = self._labels[: self._examples.classes]
        if alike := list(compress(classes, self._examples.copies.alike)):
            lines.append(f"The pictures are nearly all the same within: {_listed(alike)}.")
            lines.append("Those classes' figures hold only for pictures that are as alike.")
        return lines

    def lines(self) -> list[str]:
        return [
            *self.summary(),
            *self.accuracy.class_lines(),
            *_section("These classes need more examples:", self._needs()),
            *_section("These examples look mislabelled:", self._suspects(), _MOST_LISTED),
        ]

    def _needs(self) -> list[str]:
        scores, lines = {each.name: each for each in self.accuracy.classes()}, []
        for name in self._labels[: self._examples.classes]:
            if (score := scores[name]).pictures < _ENOUGH_PICTURES:
                lines.append(f"{name}: it has only {score.pictures} different pictures")
            elif score.right < _ENOUGH_RECALL * score.pictures:
                lines.append(f"{name}: only {score.right} of {score.pictures} got its label")
        return lines

    def _suspects(self) -> list[str]:
        answers, truth = self.accuracy.answers, self.accuracy.truth
        return [
            f"{file} is in {truth[file]}, but looks like {describe(answers[file])}"
            for file in sorted(self.accuracy.mistakes, key=lambda file: -answers[file].score)
            if answers[file].score >= _SURE and answers[file].label != NONE_OF_THESE
        ]


def _label(name: str) -> str:
    """One name may be stored with its accents apart, as macOS does, or with stray spaces."""
    if plain_name(name) == NONE_OF_THESE:
        return NONE_OF_THESE
    if name != name.encode(errors="replace").decode():
        raise SetupError(f"The name of the class {name!r} is not UTF-8. Rename its folder.")
    return " ".join(unicodedata.normalize("NFC", name).split())


def _check_names(source: Path, classes: list[str]) -> None:
    if classes and {*map(plain_name, classes)} <= _SPLITS:
        raise SetupError(
            f"{source} holds parts of a data set ({_listed(classes)}), and not classes. "
            "Give the part that holds a subfolder for each class."
        )
    if len(classes) < 2:
        has = f"only {classes[0]!r}" if classes else "none"
        raise SetupError(f"A classifier needs at least two classes, but {source} has {has}.")
    spellings: dict[str, str] = {}
    for name in classes:
        if (other := spellings.setdefault(plain_name(name), name)) != name:
            raise SetupError(
                f"{other!r} and {name!r} may be one class. Spell them the same, or name them apart."
            )


def _section(title: str, lines: list[str], most: int | None = None) -> list[str]:
    shown = [f"  {line}" for line in lines[:most]]
    if len(shown) < len(lines):
        shown.append(f"  and {len(lines) - len(shown)} more, which --report shows")
    return ["", title, *shown] if lines else []


def _listed(items: list[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
