"""Counts a version's accuracy, and two versions' agreement."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from foveate.commands.evaluation.answers import TOP, Answer, Version


class ClassScore(NamedTuple):
    name: str
    pictures: int
    """How many pictures are of this class."""
    answered: int
    """How many pictures of any class got its label."""
    right: int

    @property
    def precision(self) -> str:
        return f"{self.right / self.answered:.1%}" if self.answered else "-"

    @property
    def recall(self) -> str:
        return f"{self.right / self.pictures:.1%}"


class Accuracy:
    """Scores the pictures that have both an answer and a class."""

    def __init__(self, answers: Mapping[Path, Answer], truth: Mapping[Path, str]) -> None:
        self.answers = {file: answer for file, answer in answers.items() if file in truth}
        self.truth, self.total = truth, len(self.answers)
        self.mistakes = [file for file, each in self.answers.items() if each.label != truth[file]]
        self.matrix = Counter((truth[file], each.label) for file, each in self.answers.items())
        """How many pictures of each class got each label."""

    @property
    def share(self) -> Fraction:
        return Fraction(self.total - len(self.mistakes), self.total)

    def classes(self) -> list[ClassScore]:
        pictures = Counter(self.truth[file] for file in self.answers)
        answered = Counter(answer.label for answer in self.answers.values())
        return [
            ClassScore(name, pictures[name], answered[name], self.matrix[name, name])
            for name in sorted(pictures, key=str.casefold)
        ]

    def top_1_line(self) -> str:
        return _share_line("top-1", self.total - len(self.mistakes), self.total)

    def top_lines(self) -> list[str]:
        among_top = sum(self.truth[file] in answer.top for file, answer in self.answers.items())
        return [self.top_1_line(), _share_line(f"top-{TOP}", among_top, self.total)]

    def confusion_lines(self, most: int) -> list[str]:
        pictures = {each.name: each.pictures for each in self.classes()}
        examples: dict[tuple[str, str], list[Path]] = {}
        for file in self.mistakes:
            examples.setdefault((self.truth[file], self.answers[file].label), []).append(file)
        worst = sorted(examples.items(), key=lambda item: -len(item[1]))[:most]
        lines = [
            f"{f'{len(files)} of {pictures[truth]}':>12}  {truth}  ->  {label}  ({files[0]})"
            for (truth, label), files in worst
        ]
        return ["", "The worst confusions:", *lines] if lines else []

    def class_lines(self) -> list[str]:
        lines = [
            f"{each.precision:>9}  {each.recall:>6}  {each.pictures:>8}  {each.name}"
            for each in self.classes()
        ]
        return ["", "precision  recall  pictures  class", *lines]


class Comparison:
    """Scores the pictures that two versions both answered."""

    def __init__(self, first: Version, second: Version, agreed: Mapping[Path, bool]) -> None:
        self.first, self.second, self.agreed, self.total = first, second, agreed, len(agreed)
        self.differing = [file for file, same in agreed.items() if not same]

    @property
    def share(self) -> Fraction:
        return Fraction(self.total - len(self.differing), self.total)

    def top_lines(self) -> list[str]:
        lines = [_share_line("agreement", self.total - len(self.differing), self.total)]
        if self.first.head.activation != "softmax":
            lines.append(f"They must agree on {self.first.head.rule}.")
        return lines

    def difference_lines(self, truth: Mapping[Path, str]) -> list[str]:
        lines = [
            "  ".join(["", str(file), *self.said(file)])
            + (f"  (right: {truth[file]})" if file in truth else "")
            for file in self.differing
        ]
        return ["", "They differ on:", *lines] if lines else []

    def said(self, file: Path) -> list[str]:
        """Words each version's answer for the picture."""
        sides = ((each.identity.version, each.answers[file]) for each in (self.first, self.second))
        return [f"version {version}: {describe(answer)}" for version, answer in sides]


def describe(answer: Answer) -> str:
    return f"{answer.label} ({answer.score:.3g})"


def _share_line(title: str, count: int, total: int) -> str:
    return f"{title}  {count / total:6.1%}  {count} of {total}"
