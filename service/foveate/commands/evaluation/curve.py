"""Shows how the accuracy rises as answers with low scores are withheld."""

from typing import NamedTuple

import numpy as np

from foveate.commands.evaluation.scores import Accuracy

_MOST_POINTS = 200
_WIDTH, _HEIGHT, _LEFT, _TOP = 480, 240, 64, 12  # of the plot's area, in the SVG's units


class Point(NamedTuple):
    threshold: float
    answered: float
    """The share of the pictures whose best score is at least the threshold."""
    accuracy: float
    """Among those pictures."""


def points(accuracy: Accuracy, most: int = _MOST_POINTS) -> list[Point]:
    """Gives at most so many thresholds, the highest first, at even steps of the share answered."""
    ranked = sorted(accuracy.answers.items(), key=lambda item: -item[1].score)
    scores = np.array([answer.score for _, answer in ranked])
    right = np.cumsum([answer.label == accuracy.truth[file] for file, answer in ranked])
    steps = np.ceil(np.arange(1, most + 1) * len(scores) / most).astype(int) - 1
    # Pictures with the same score pass a threshold together.
    counts = np.unique(np.searchsorted(-scores, -scores[steps], side="right")).tolist()
    return [Point(scores[n - 1], n / len(scores), right[n - 1] / n) for n in counts]


def plot(curve: list[Point]) -> str:
    """Gives an SVG element. Each point tells its threshold when the pointer is on it."""
    floor = min(0.8, np.floor(min(point.accuracy for point in curve) * 5) / 5)

    def x(answered: float) -> str:
        return f"{_LEFT + answered * _WIDTH:.1f}"

    def y(accuracy: float) -> str:
        return f"{_TOP + (1 - accuracy) / (1 - floor) * _HEIGHT:.1f}"

    parts, bottom = [], _TOP + _HEIGHT
    for share in np.linspace(0, 1, 5):
        level = floor + share * (1 - floor)
        parts += [
            f'<path class="grid" d="M{x(0)} {y(level)}H{x(1)}M{x(share)} {_TOP}V{bottom}"/>',
            f'<text x="{_LEFT - 24}" y="{y(level)}">{level:.0%}</text>',
            f'<text x="{x(share)}" y="{bottom + 16}">{share:.0%}</text>',
        ]
    line = " ".join(f"{x(point.answered)},{y(point.accuracy)}" for point in curve)
    parts += [
        f'<text x="{x(0.5)}" y="{bottom + 38}">share of the pictures answered</text>',
        f'<text transform="translate(8 {_TOP + _HEIGHT / 2}) rotate(-90)">accuracy</text>',
        f'<polyline points="{line}"/>',
    ]
    parts += [
        f'<circle cx="{x(answered)}" cy="{y(accuracy)}" r="3"><title>At a threshold of '
        f"{threshold:.4g}, {answered:.1%} are answered and {accuracy:.1%} of those are right"
        "</title></circle>"
        for threshold, answered, accuracy in curve
    ]
    box = f"0 0 {_LEFT + _WIDTH + 24} {bottom + 50}"
    label = "Accuracy against the share answered"
    return f'<svg viewBox="{box}" role="img" aria-label="{label}">{"".join(parts)}</svg>'
