"""Fits a head to the examples' vectors, and chooses its settings by cross-validation.

The classes' logits come from ridge regression, which needs no iterations and does well on a few
examples. An example is *held out* when it is scored by a head that was fitted without it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foveate.tasks.classify import softmax
from foveate.teaching.copies import Copies
from foveate.teaching.head import Head, Refusal, familiarity, unit_length, with_none_of_these

_PENALTIES = 10 ** np.arange(0, -4.1, -0.5)  # times the examples' variance, the strongest first
_FEWEST_FOLDS, _MOST_FOLDS = 5, 20
_TESTS_PER_FOLD = 10_000  # many examples need few folds: their number is this over the examples'
_SHARPNESS = 0.1, 1000.0  # the range of the factor that calibrates the logits
_SLOPE = 6  # of the logit of "none of these", for each standard deviation of the familiarity
_LEAST_DEVIATION = 0.005  # FP16's rounding must not swing a score


@dataclass(frozen=True)
class Fitted:
    head: Head
    tested: np.ndarray
    """The rows of the examples that were held out."""
    scores: np.ndarray
    """What each of those got for each label while it was held out."""


class Examples:
    """The examples' vectors with their classes, which count from 0.

    Counter-examples have the class `classes`, one beyond the last.
    """

    def __init__(self, vectors: np.ndarray, truth: np.ndarray, classes: int) -> None:
        self.units, self.truth, self.classes = unit_length(vectors.astype(float)), truth, classes
        self.copies = Copies(self.units, truth)


def fit(examples: Examples, keep: float | None) -> Fitted:
    """`keep` is the share of examples that should not get "none of these". None leaves it out."""
    truth, classes = examples.truth, examples.classes
    in_class = truth < classes
    # Few examples span few directions, and the sums are far quicker in those alone.
    axes = np.linalg.svd(examples.units, full_matrices=False).Vh.T
    points, weights = examples.units @ axes, examples.copies.weights()

    rows, logits, familiar = [], [], []
    for test, left in _folds(examples, weights):
        ridge = _Ridge(points, truth, left)
        rows.append(test)
        logits.append([ridge.logits(points[test], penalty) for penalty in _PENALTIES])
        # Familiarity grows with the examples' weight, so a fold is given that of all the examples.
        span = _span(points, left * in_class * (weights @ in_class) / (left @ in_class))
        familiar.append(familiarity(points[test], span))
    tested, held_familiar = np.concatenate(rows), np.concatenate(familiar)
    answers, candidates = truth[tested], np.concatenate(logits, axis=1)

    best = int(np.argmin([_brier_score(each, answers) for each in candidates]))
    held, known = candidates[best], answers < classes
    least = -np.inf if keep is None else _lowest_kept(held_familiar[known], keep)
    answered = held_familiar >= least
    sharpness = _sharpness(held[answered], answers[answered])
    matrix, bias = _Ridge(points, truth, weights).solve(_PENALTIES[best])
    held, matrix, bias = held * sharpness, axes @ matrix * sharpness, bias * sharpness
    if keep is None:
        return Fitted(Head(matrix, bias, classes, None), tested, softmax(held))

    slope = _SLOPE / max(float(held_familiar[known].std()), _LEAST_DEVIATION)
    if len(bias) > classes:
        # Counter-examples are a second way to be refused. Both ways yield until `keep` holds again.
        margins = held[:, :classes].max(axis=1) - held[:, classes]
        margins = np.minimum(margins, (held_familiar - least) * slope)
        excess = max(0, -_lowest_kept(margins[known], keep))
        least -= excess / slope
        bias[classes] -= excess
        held[:, classes] -= excess
    refusal = Refusal(axes @ _span(points, weights * in_class), least, slope)
    held = with_none_of_these(held, classes, refusal.lead(held_familiar))
    return Fitted(Head(matrix, bias, classes, refusal), tested, softmax(held))


def _folds(examples: Examples, weights: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Gives the rows to test, and the weights with theirs and their copies' set to 0.

    Each fold draws evenly on the classes. A lone counter-example is never held out.
    """
    truth, groups = examples.truth, examples.copies.groups
    rows = np.random.default_rng(0).permutation(list(groups))
    rows = rows[examples.copies.distinct()[truth[rows]] > 1]
    rows = rows[np.argsort(truth[rows], kind="stable")]
    count = min(len(rows), np.clip(_TESTS_PER_FOLD // len(rows), _FEWEST_FOLDS, _MOST_FOLDS))
    for fold in range(count):
        test, left = rows[fold::count], weights.copy()
        left[np.concatenate([groups[row] for row in test])] = 0
        yield test, left


class _Ridge:
    """Regresses each class's indicator on the points. Every class weighs the same in all."""

    def __init__(self, points: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> None:
        totals = np.bincount(truth, weights)
        shares = weights / totals[truth] / len(totals)
        self._mean = shares @ points
        centred = points - self._mean
        weighted = centred * shares[:, None]
        self._variances, self._axes = np.linalg.eigh(weighted.T @ centred)
        sums = np.zeros((len(totals), points.shape[1]))
        np.add.at(sums, truth, weighted)
        self._moments = (sums @ self._axes).T

    def solve(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns the weights and the bias."""
        shrunk = self._variances + penalty * self._variances.sum()
        matrix = self._axes @ (self._moments / shrunk[:, None])
        return matrix, -self._mean @ matrix

    def logits(self, points: np.ndarray, penalty: float) -> np.ndarray:
        matrix, bias = self.solve(penalty)
        logits: np.ndarray = points @ matrix + bias
        return logits


def _span(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The points' principal axes. One that few examples share counts for less."""
    masses, axes = np.linalg.eigh((points * weights[:, None]).T @ points)
    span: np.ndarray = axes * np.sqrt(masses.clip(0) / (masses + 1))
    return span


def _lowest_kept(values: np.ndarray, keep: float) -> float:
    """Of NumPy's rules for a quantile, this one keeps the right share of new values on average."""
    return float(np.quantile(values, 1 - keep, method="weibull"))


def _sharpness(logits: np.ndarray, truth: np.ndarray) -> float:
    """The factor that makes the mean of the best scores equal the share of right answers.

    One more right answer and one more guess are counted, since a few examples prove no certainty.
    """
    right = np.count_nonzero(logits.argmax(axis=1) == truth)
    accuracy = (right + 1 / logits.shape[1]) / (len(truth) + 1)
    low, high = _SHARPNESS
    scale = 1 / logits.std()
    while high > low * 1.01:
        middle = (low * high) ** 0.5
        too_sure = softmax(logits * (middle * scale)).max(axis=1).mean() > accuracy
        low, high = (low, middle) if too_sure else (middle, high)
    return float(low * scale)


def _brier_score(logits: np.ndarray, truth: np.ndarray) -> float:
    """The calibrated scores' squared error. Unlike the log loss, no wrong label can sway it."""
    errors = softmax(logits * _sharpness(logits, truth))
    errors[np.arange(len(truth)), truth] -= 1
    return float(np.square(errors).sum(axis=1) @ (1 / np.bincount(truth)[truth]))
