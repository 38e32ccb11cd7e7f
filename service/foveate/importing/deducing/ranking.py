"""Says which way of preparing pictures did best on labelled examples, and whether that is sure.

Log loss can't rank levels. In many models a larger input gives larger logits, so the largest levels
have the least loss on any examples that are easy enough. Levels are therefore ranked by how many
labels they get right, and then by the right label's lead, which is free of the logits' scale.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

CLEAR = 2
"""A difference of this many standard errors is more than the luck of the draw."""
_LEAST_SCORE = 1e-6  # so that one mislabelled picture does not outweigh all the others
_SAME_LOGITS = 0.02  # of their spread
_SAME_SPREAD = 1.25  # a real network's varies by 5% among the levels that it can work with
_MANY_CLASSES = 20


class Attempt(NamedTuple):
    """What the model said of each example under one way."""

    levels: str
    fit: str
    logits: np.ndarray
    is_true: np.ndarray
    """It marks each picture's right class. Two classes that share a name are both right."""

    @property
    def right(self) -> np.ndarray:
        return np.asarray(self.is_true[np.arange(len(self.logits)), self.logits.argmax(axis=1)])

    @property
    def centred(self) -> np.ndarray:
        return np.asarray(self.logits - self.logits.mean(axis=1, keepdims=True))

    @property
    def spread(self) -> float:
        return max(float(self.logits.std(axis=1).mean()), float(np.finfo(np.float32).tiny))

    @property
    def log_odds(self) -> np.ndarray:
        """For each picture, the log of the right label's softmax score over the others' sum."""
        ours, others = (
            np.where(side, self.logits, -np.inf) for side in (self.is_true, ~self.is_true)
        )
        return np.asarray(np.logaddexp.reduce(ours, axis=1) - np.logaddexp.reduce(others, axis=1))

    @property
    def leads(self) -> np.ndarray:
        return np.asarray(self.log_odds / self.spread)

    @property
    def losses(self) -> np.ndarray:
        return np.asarray(np.minimum(np.logaddexp(0, -self.log_odds), -np.log(_LEAST_SCORE)))


def is_more(these: np.ndarray, those: np.ndarray) -> bool:
    """Whether the first values, picture by picture, exceed the second by more than luck."""
    gaps = these.astype(float) - those
    return bool(gaps.mean() > CLEAR * gaps.std(ddof=1) / np.sqrt(len(gaps)))


def contenders(attempts: Iterable[Attempt]) -> list[Attempt]:
    """The best of these levels, and then all others that the examples don't rule out."""
    attempts = list(attempts)
    most_right = max(attempts, key=lambda each: (each.right.sum(), each.leads.mean()))
    able = [each for each in attempts if not is_more(most_right.right, each.right)]
    best = max(able, key=lambda each: each.leads.mean())
    return [best, *(each for each in able if each is not best and not _outdoes(best, each))]


def answer_alike(first: Attempt, second: Attempt) -> bool:
    """Whether the choice between two ways makes no difference to the model's logits."""
    return bool((first.centred - second.centred).std() <= _SAME_LOGITS * first.spread)


def _outdoes(best: Attempt, rival: Attempt) -> bool:
    """Scores count as evidence only between logits of one scale, and on examples that are hard.

    Among many classes every example is hard, since the right one has near neighbours to beat.
    """
    if max(best.spread, rival.spread) > _SAME_SPREAD * min(best.spread, rival.spread):
        return False
    if best.logits.shape[1] >= _MANY_CLASSES:
        return True
    return not rival.right.all() and is_more(best.leads, rival.leads)
