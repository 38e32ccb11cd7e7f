"""Measure a classifier on pictures whose classes are known, or against another version."""

import argparse
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from fractions import Fraction
from functools import partial
from pathlib import Path

from foveate.commands import client, targets
from foveate.commands.classes import Labels, NoMatch
from foveate.commands.evaluation import files, report
from foveate.commands.evaluation.answers import TOP, Version, warn
from foveate.commands.evaluation.scores import Accuracy, Comparison
from foveate.commands.truth import SOURCE_HELP, read_pictures, read_truth, with_a_class
from foveate.commands.walk import counted
from foveate.errors import SetupError
from foveate.monitoring.logs import printable

Truth = dict[Path, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="PATH", help=SOURCE_HELP)
    help = "how many of the worst confusions to show [%(default)s]"
    parser.add_argument("--confusions", type=client.positive, default=10, metavar="N", help=help)
    help = "compare with this other version of the model; the pictures then need no classes"
    parser.add_argument("--against", type=client.filled, metavar="VERSION", help=help)
    help = "exit with 1 if the top-1 of --model-version is lower, such as 0.9 or 90%%"
    parser.add_argument("--min-accuracy", type=share, metavar="SHARE", help=help)
    help = "exit with 1 if the two versions agree less often"
    parser.add_argument("--min-agreement", type=share, metavar="SHARE", help=help)
    help = "write a CSV file with each picture's class, best label and score"
    parser.add_argument("--output", "-o", type=Path, metavar="FILE", help=help)
    report.add_argument(parser)
    targets.add_arguments(parser)


def share(text: str) -> Fraction:
    """Reads 0.9, 90% or 90. A number above 1 can only be a percentage."""
    number = Fraction(str(float(text.removesuffix("%"))))
    if not 0 <= number <= 100:
        raise ValueError(text)
    return number / 100 if text.endswith("%") or number > 1 else number


def run(arguments: argparse.Namespace) -> int:
    if arguments.min_agreement is not None and not arguments.against:
        raise SetupError("--min-agreement needs --against VERSION.")
    files.check_free(arguments.output, ".csv")
    report.check_free(arguments)
    needs_classes = not arguments.against or arguments.min_accuracy is not None
    classes = (read_truth if needs_classes else read_pictures)(arguments.source)
    if not classes:
        raise SetupError(f"There are no pictures in {arguments.source}")

    with ExitStack() as stack:
        open_version = partial(_open, stack, arguments, len(classes))
        chosen = open_version(arguments.model, arguments.model_version)
        truth = _match(classes, chosen.head.labels)
        if needs_classes and not truth:
            some = ", ".join(map(repr, chosen.head.labels[:TOP]))
            model = chosen.identity.model
            raise SetupError(f"No class matches a label of {model}. Its labels begin: {some}")
        comparison = None
        if arguments.against:
            other = open_version(chosen.identity.model, arguments.against)
            comparison = _compare(chosen, other, list(classes))
        else:
            chosen.classify(list(truth))
            chosen.errors |= dict.fromkeys(classes.keys() - truth, "Its class matches no label.")
    accuracy = Accuracy(chosen.answers, truth)
    if (truth and not accuracy.total) or (comparison and not comparison.total):
        raise SetupError(f"None of the pictures in {arguments.source} could be classified.")

    if comparison:
        summary = _show_both(comparison, accuracy, classes, arguments.confusions)
    else:
        summary = _show_accuracy(chosen, accuracy, len(classes), arguments.confusions)
    if arguments.output:
        files.write(arguments.output, files.rows(classes | truth, chosen, comparison))
    if arguments.report:
        _write_report(arguments, summary, chosen, accuracy, comparison)
    passed = [
        not truth or accuracy.total == len(classes),
        _reaches(accuracy, arguments.min_accuracy, f"The top-1 of {chosen.identity}"),
    ]
    if comparison:
        passed.append(comparison.total == len(classes))
        passed.append(_reaches(comparison, arguments.min_agreement, "The agreement"))
    return 0 if all(passed) else 1


def show(lines: Iterable[str]) -> None:
    print(*map(printable, lines), sep="\n")


def _open(
    stack: ExitStack,
    arguments: argparse.Namespace,
    pictures: int,
    name: str | None,
    version: str | None,
) -> Version:
    target = targets.opened(arguments, "classify", name, version, pictures)
    opened = Version(stack.enter_context(target))
    if opened.head.width < 2:
        raise SetupError(f"{opened.identity.model} has one label, which always comes first.")
    return opened


def _compare(chosen: Version, other: Version, pictures: list[Path]) -> Comparison:
    """A picture whose class is a label of neither version still counts for the agreement."""
    if other.identity == chosen.identity:
        cure = "Name the other with --model-version."
        raise SetupError(f"{chosen.identity} is on both sides. {cure}")
    return Comparison(chosen, other, chosen.compare(other, pictures))


def _show_accuracy(
    version: Version, accuracy: Accuracy, pictures: int, confusions: int
) -> list[str]:
    """Prints the figures, and returns the first few lines for a report."""
    summary = [_title(str(version.identity), accuracy.total, pictures), *accuracy.top_lines()]
    show([*summary, *accuracy.confusion_lines(confusions), *accuracy.class_lines()])
    return summary


def _show_both(
    comparison: Comparison, whole: Accuracy, classes: Truth, confusions: int
) -> list[str]:
    """Both accuracies are taken over the same pictures: those whose class both versions know."""
    chosen, other, summary = comparison.first, comparison.second, []
    same_labels = other.head.labels == chosen.head.labels
    truths = [whole.truth, whole.truth if same_labels else _match(classes, other.head.labels)]
    shared = [file for file in comparison.agreed if all(file in each for each in truths if each)]
    for version, truth, most in zip((chosen, other), truths, (confusions, 0), strict=True):
        if truth and shared:
            accuracy = Accuracy({file: version.answers[file] for file in shared}, truth)
            summary += [*_show_accuracy(version, accuracy, len(classes), most), ""]
            print()
    lines = []
    if whole.total > len(shared):
        title = f"{chosen.identity} alone, on {counted(whole.total, 'picture')}"
        lines += [f"{title}, which --min-accuracy judges", whole.top_1_line(), ""]
    subject = f"{chosen.identity} against version {other.identity.version}"
    lines += [_title(subject, comparison.total, len(classes)), *comparison.top_lines()]
    show([*lines, *comparison.difference_lines(whole.truth)])
    return summary + lines


def _write_report(
    arguments: argparse.Namespace,
    summary: list[str],
    chosen: Version,
    accuracy: Accuracy,
    comparison: Comparison | None,
) -> None:
    page = report.Report(arguments, f"{chosen.identity}, on {arguments.source}", summary)
    if comparison:
        page.add_differences(comparison, accuracy.truth)
    if accuracy.total:
        page.add_accuracy(accuracy)
    page.add_least_sure(chosen.answers, accuracy.truth)
    page.write()


def _match(classes: Truth, names: Sequence[str]) -> Truth:
    """Finds each picture's right label. A class that has none is named, and is left out."""
    if not any(classes.values()):
        return {}
    labels, matched = Labels(names), {}
    for name, count in Counter(with_a_class(classes).values()).items():
        try:
            matched[name] = labels.match(name)
        except NoMatch as reason:
            warn(f"Left out {counted(count, 'picture')}: the class {name!r} {reason}.")
    if index := next(filter(labels.is_index, matched), None):
        warn(f"Numbers are read as indexes that count from 0: {index} is {matched[index]!r}.")
    return {file: matched[name] for file, name in classes.items() if name in matched}


def _reaches(score: Accuracy | Comparison, least: Fraction | None, subject: str) -> bool:
    if least is None or score.share >= least:
        return True
    warn(f"{subject} is {float(score.share):.2%}, which is below {float(least):.2%}.")
    return False


def _title(subject: str, scored: int, pictures: int) -> str:
    left_out = f" ({pictures - scored} more left out)" if pictures > scored else ""
    return f"{subject}, on {counted(scored, 'picture')}{left_out}"
