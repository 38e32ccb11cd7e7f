"""Measure a classifier on pictures whose classes are known, or against another version."""

import argparse
import sys
from collections import Counter
from collections.abc import Collection, Iterable
from fractions import Fraction
from functools import partial
from pathlib import Path

from foveate.client import Classification, Client, Outcome, Picture, Prediction
from foveate.commands import client, targets
from foveate.commands.classes import Labels, NoMatch
from foveate.commands.job import with_progress
from foveate.commands.scores import TOP, Accuracy, Agreement
from foveate.commands.truth import read_pictures, read_truth
from foveate.commands.walk import counted
from foveate.errors import SetupError
from foveate.monitoring.logs import printable

_ALL_CLASSES = 2**31 - 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    help = "a folder with a subfolder for each class, or a CSV file of pictures and classes"
    parser.add_argument("source", type=Path, metavar="PATH", help=help)
    help = "how many of the worst confusions to show [%(default)s]"
    parser.add_argument("--confusions", type=client.positive, default=10, metavar="N", help=help)
    help = "compare with this other version of the model; the pictures then need no classes"
    parser.add_argument("--against", type=client.filled, metavar="VERSION", help=help)
    help = "exit with 1 if the top-1 of --model-version is lower, such as 0.9 or 90%%"
    parser.add_argument("--min-accuracy", type=share, metavar="SHARE", help=help)
    help = "exit with 1 if the two versions have the same best label less often"
    parser.add_argument("--min-agreement", type=share, metavar="SHARE", help=help)
    targets.add_arguments(parser)


def share(text: str) -> Fraction:
    """A number above 1 can only be a percentage."""
    number = Fraction(str(float(text.removesuffix("%"))))
    if not 0 <= number <= 100:
        raise ValueError(text)
    return number / 100 if text.endswith("%") or number > 1 else number


class Measurement:
    """One version's answers for the pictures."""

    def __init__(
        self, service: Client, arguments: argparse.Namespace, name: str | None, version: str | None
    ) -> None:
        self.target = targets.fix(service, "classify", name, version, arguments.head)
        self._service, self._options = service, targets.options(arguments, self.target)
        self._source = arguments.source
        self.accuracy = Accuracy()
        self.best: dict[Path, Prediction] = {}

    def labels(self) -> list[str]:
        """Any picture's answer lists them."""
        (outcome,) = self._ask(_ALL_CLASSES, [targets.ANY_PICTURE])
        whole = outcome.result()
        if len(whole.predictions) < 2:
            raise SetupError(f"{whole.model} has one label, which always comes first.")
        return [each.label for each in sorted(whole.predictions, key=lambda each: each.index)]

    def take(self, files: Collection[Path], truth: dict[Path, str]) -> None:
        answers = targets.answers(partial(self._ask, TOP), files, self.target)
        for file, outcome in with_progress(answers, len(files)):
            if outcome.error:
                _warn(f"Left out {file}: {client.describe(outcome.error)}")
                continue
            self.best[file] = outcome.result().predictions[0]
            if file in truth:
                self.accuracy.add(file, truth[file], outcome.result())
        if not self.best or (truth and not self.accuracy.total):
            raise SetupError(f"None of the pictures in {self._source} could be classified.")

    def lines(self, pictures: int, confusions: int) -> list[str]:
        title = _title(str(self.target), self.accuracy.total, pictures)
        return [title, *self.accuracy.lines(confusions)]

    def _ask(self, top_k: int, pictures: Iterable[Picture]) -> Iterable[Outcome[Classification]]:
        return self._service.classify_many(pictures, top_k=top_k, **self._options)


def run(arguments: argparse.Namespace) -> int:
    if arguments.min_agreement is not None and not arguments.against:
        raise SetupError("--min-agreement needs --against VERSION.")
    needs_classes = not arguments.against or arguments.min_accuracy is not None
    classes = (read_truth if needs_classes else read_pictures)(arguments.source)
    if not classes:
        raise SetupError(f"There are no pictures in {arguments.source}")
    with client.connect(arguments, "classify", also=arguments.against) as service:
        chosen = Measurement(service, arguments, arguments.model, arguments.model_version)
        labels = chosen.labels()
        truth = _match(classes, labels)
        if needs_classes and not truth:
            some = ", ".join(map(repr, labels[:TOP]))
            model = chosen.target.model
            raise SetupError(f"No class matches a label of {model}. Its labels begin: {some}")
        if arguments.against:
            other = Measurement(service, arguments, chosen.target.model, arguments.against)
            return _compare(arguments, chosen, other, classes, truth)
        chosen.take(truth, truth)
    _show(chosen.lines(len(classes), arguments.confusions))
    passed = _reaches(chosen.accuracy, arguments.min_accuracy, f"The top-1 of {chosen.target}")
    return 0 if passed and chosen.accuracy.total == len(classes) else 1


def _compare(
    arguments: argparse.Namespace,
    chosen: Measurement,
    other: Measurement,
    classes: dict[Path, str],
    truth: dict[Path, str],
) -> int:
    """A picture whose class is a label of neither version still counts for the agreement."""
    if other.target == chosen.target:
        raise SetupError(f"{chosen.target} is on both sides. Name the other with --model-version.")
    other_labels = other.labels()
    other_truth = truth if other_labels == chosen.labels() else _match(classes, other_labels)
    chosen.take(classes, truth)
    other.take(chosen.best, other_truth)
    if truth:
        _show([*chosen.lines(len(classes), arguments.confusions), ""])
    if other_truth:
        _show([*other.lines(len(classes), confusions=0), ""])
    agreement, version = Agreement(chosen.best, other.best), other.target.version
    title = _title(f"{chosen.target} against version {version}", agreement.total, len(classes))
    _show([title, *agreement.lines(chosen.target.version, version, truth)])
    passed = [
        agreement.total == len(classes),
        not truth or chosen.accuracy.total == len(classes),
        _reaches(chosen.accuracy, arguments.min_accuracy, f"The top-1 of {chosen.target}"),
        _reaches(agreement, arguments.min_agreement, "The agreement"),
    ]
    return 0 if all(passed) else 1


def _match(classes: dict[Path, str], names: list[str]) -> dict[Path, str]:
    """Each picture's right label. A class with none is named, and its pictures are left out."""
    if not any(classes.values()):
        return {}
    labels, matched = Labels(names), {}
    for name, count in Counter(classes.values()).items():
        pictures = counted(count, "picture")
        if not name:
            example = next(file for file in classes if not classes[file])
            _warn(f"Left out {pictures} with no class, such as {example}.")
            continue
        try:
            matched[name] = labels.match(name)
        except NoMatch as reason:
            _warn(f"Left out {pictures}: the class {name!r} {reason}.")
    if index := next(filter(labels.is_index, matched), None):
        _warn(f"Numbers are read as indexes that count from 0: {index} is {matched[index]!r}.")
    return {file: matched[name] for file, name in classes.items() if name in matched}


def _reaches(score: Accuracy | Agreement, least: Fraction | None, subject: str) -> bool:
    if least is None or score.share >= least:
        return True
    _warn(f"{subject} is {float(score.share):.2%}, which is below {float(least):.2%}.")
    return False


def _title(subject: str, scored: int, pictures: int) -> str:
    left_out = f" ({pictures - scored} more left out)" if pictures > scored else ""
    return f"{subject}, on {counted(scored, 'picture')}{left_out}"


def _show(lines: list[str]) -> None:
    print(*map(printable, lines), sep="\n")


def _warn(message: str) -> None:
    print(printable(f"foveate: {message}"), file=sys.stderr)
