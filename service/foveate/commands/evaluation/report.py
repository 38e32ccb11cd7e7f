"""Writes `--report`: one HTML file that shows a classifier's mistakes.

The file has no script and loads nothing. Each part of it has a limit, so its size is bounded.
"""

import argparse
import base64
import html
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from foveate.commands import examples, flags
from foveate.commands.evaluation import curve, files
from foveate.commands.evaluation.answers import Answer
from foveate.commands.evaluation.scores import Accuracy, Comparison, describe
from foveate.errors import SetupError
from foveate.images.geometry import fit_and_pad
from foveate.monitoring.logs import printable

_MOST_PICTURES, _MOST_UNSURE, _MOST_CLASSES, _MOST_IN_MATRIX = 100, 24, 1000, 30
_MOST_CHARACTERS, _MOST_IN_TITLE = 240, 40
_THUMBNAIL_SIDE = 160
_START = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="foveate">
"""
_HEAD = """<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
"""


def add_argument(parser: argparse.ArgumentParser) -> None:
    help = "write an HTML file that shows the mistakes"
    parser.add_argument("--report", type=Path, metavar="FILE", help=help)


def check_free(arguments: argparse.Namespace) -> None:
    """An earlier report may be replaced, and no other file."""
    files.check_free(arguments.report, ".html", replaces=_START)


class Report:
    """Gathers the sections of the file that `arguments.report` names."""

    def __init__(self, arguments: argparse.Namespace, title: str, summary: Iterable[str]) -> None:
        self._path, self._bits = arguments.report, arguments.bits
        self._max_megapixels = flags.read_settings(arguments).max_megapixels
        self._thumbnail = cache(self._read_thumbnail)
        style = Path(__file__).with_suffix(".css").read_text("utf-8")
        self._parts = [
            f"{_START}{_HEAD}<title>{_text(title)}</title>\n<style>\n{style}</style>",
            f"<h1>{_text(title)}</h1>",
            "<pre>{}</pre>".format("\n".join(map(_text, summary))),
        ]

    def add_accuracy(self, accuracy: Accuracy) -> None:
        self._add_matrix(accuracy)
        self._add_classes(accuracy)
        self._add_curve(accuracy)
        surest = sorted(accuracy.mistakes, key=lambda file: -accuracy.answers[file].score)
        note = "The surest come first, since those are often in the wrong class."
        caption = _captions(accuracy.truth, lambda file: [_got(accuracy.answers[file])])
        self._add_pictures("mistakes", "Mistakes", note, surest, caption)

    def add_least_sure(self, answers: Mapping[Path, Answer], truth: Mapping[Path, str]) -> None:
        lowest = sorted(answers, key=lambda file: answers[file].score)[:_MOST_UNSURE]
        note = "These pictures have the lowest best scores, whether right or wrong."
        caption = _captions(truth, lambda file: [_got(answers[file])])
        self._add_pictures("least-sure", "Least sure", note, lowest, caption)

    def add_differences(self, comparison: Comparison, truth: Mapping[Path, str]) -> None:
        note = f"To agree, the versions must agree on {comparison.first.head.rule}."
        title, caption = "Where the versions differ", _captions(truth, comparison.said)
        self._add_pictures("differences", title, note, comparison.differing, caption)

    def write(self) -> None:
        files.write(self._path, "\n".join(self._parts) + "\n")

    def _add_matrix(self, accuracy: Accuracy) -> None:
        mistakes: Counter[str] = Counter()
        for (truth, label), count in accuracy.matrix.items():
            mistakes.update(dict.fromkeys((truth, label), count * (truth != label)))
        worst = {name for name, _ in mistakes.most_common(_MOST_IN_MATRIX)}
        classes = [each for each in accuracy.classes() if each.name in worst]
        labels = [each.name for each in classes]
        labels += sorted(worst.difference(labels))

        def cell(truth: str, label: str, pictures: int) -> str:
            if not (count := accuracy.matrix[truth, label]):
                return "<td></td>"
            kind, shade = "right" if truth == label else "wrong", 0.15 + 0.6 * count / pictures
            return f'<td class="{kind}" style="--share:{shade:.0%}">{count}</td>'

        rows = [
            (each.name, "".join(cell(each.name, label, each.pictures) for label in labels))
            for each in classes
        ]
        note = "A row counts the pictures of one class by the label that they got."
        if len(worst) < len(mistakes):
            note += f" These are the {len(worst)} most confused of {len(mistakes)} labels."
        self._add("matrix", "Confusion matrix", note, _table(["", *labels], rows))

    def _add_classes(self, accuracy: Accuracy) -> None:
        classes = sorted(accuracy.classes(), key=lambda each: each.right / each.pictures)
        rows = [
            (each.name, _cells(each.precision, each.recall, each.pictures))
            for each in classes[:_MOST_CLASSES]
        ]
        note = (
            "Precision is the share of a label's answers that are right. Recall is the share of a "
            "class's pictures that get its label. The lowest recall comes first."
        ) + _shown(len(rows), len(classes))
        table = _table(["class", "precision", "recall", "pictures"], rows)
        self._add("classes", "Classes", note, table)

    def _add_curve(self, accuracy: Accuracy) -> None:
        rows = [
            (f"{point.threshold:.4g}", _cells(f"{point.answered:.1%}", f"{point.accuracy:.1%}"))
            for point in curve.points(accuracy, most=10)
        ]
        note = "A picture is answered if its best score reaches the threshold."
        table = _table(["threshold", "answered", "accuracy"], rows)
        self._add("curve", "Choose a threshold", note, curve.plot(curve.points(accuracy)) + table)

    def _add_pictures(
        self, id: str, title: str, note: str, pictures: Sequence[Path], caption: "_Caption"
    ) -> None:
        figures = [
            f"<figure>{self._thumbnail(file)}<figcaption>"
            + "".join(f"<bdi>{_text(line)}</bdi>" for line in caption(file))
            + f"<small>{_text(str(file))}</small></figcaption></figure>"
            for file in pictures[:_MOST_PICTURES]
        ]
        note = note + _shown(len(figures), len(pictures)) if pictures else "There are none."
        self._add(id, title, note, f'<div class="pictures">{"".join(figures)}</div>')

    def _add(self, id: str, title: str, note: str, body: str) -> None:
        self._parts.append(f'<section id="{id}"><h2>{title}</h2><p>{note}</p>\n{body}</section>')

    def _read_thumbnail(self, file: Path) -> str:
        from foveate.images.encode import encode  # slow to import
        from foveate.images.resize import resample

        try:
            pixels = examples.read(file, self._max_megapixels, self._bits)
        except SetupError:  # it has gone since, or only the service at --url can read it
            return "<p>This picture can't be shown.</p>"
        fitted = fit_and_pad((pixels.shape[1], pixels.shape[0]), _THUMBNAIL_SIDE)
        window = fitted._replace(width=fitted.resized_width, height=fitted.resized_height)
        jpeg = encode(np.ascontiguousarray(resample(pixels, window, "bilinear")), "jpeg")
        return f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'


_Caption = Callable[[Path], list[str]]


def _captions(truth: Mapping[Path, str], said: _Caption) -> _Caption:
    return lambda file: ([f"class: {truth[file]}"] if file in truth else []) + said(file)


def _got(answer: Answer) -> str:
    return f"got: {describe(answer)}"


def _shown(shown: int, total: int) -> str:
    return f" These are the first {shown} of {total}." if shown < total else ""


def _table(titles: Sequence[str], rows: Iterable[tuple[str, str]]) -> str:
    """Each row is a title, which is text, and its cells, which are HTML."""
    head = "".join(f"<th>{_text(title, _MOST_IN_TITLE)}</th>" for title in titles)
    body = "\n".join(f"<tr><th>{_text(name, _MOST_IN_TITLE)}</th>{row}</tr>" for name, row in rows)
    return f'<div class="scroll"><table><thead><tr>{head}</thead><tbody>{body}</table></div>'


def _cells(*figures: str | int) -> str:
    return "".join(f"<td>{figure}</td>" for figure in figures)


def _text(text: str, most: int = _MOST_CHARACTERS) -> str:
    """Escapes a user's text. A long one loses its middle, since names often differ at the end."""
    text = printable(text)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[-most // 2 :]}"
    return html.escape(text)
