"""Finds the copies and near-copies among each class's examples.

A picture would pass any test if its copy were still among the examples. So each picture is tested
once, however many copies it has, and is held out together with them.

Near-copies are far closer than pictures of two classes usually are, and also far closer than those
of their own class. So the rule suits any base, and pictures that all look alike.
"""

import numpy as np

_SAME = 1e-4  # the cosine distance within which two vectors are of the same picture
_NEAR_ACROSS, _NEAR_WITHIN = 0.15, 0.25  # of the usual distance across classes, and within one
_PAIRS = 10_000  # are drawn to find the usual distance across classes
_BLOCK = 256  # examples are compared at once


class Copies:
    """`units` are vectors of unit length, and `truth` has their classes, which count from 0."""

    def __init__(self, units: np.ndarray, truth: np.ndarray) -> None:
        self._units, self._truth = units, truth
        members = [np.flatnonzero(truth == each) for each in range(truth.max() + 1)]
        near = _NEAR_ACROSS * self._distance_across(members)
        spreads = np.array([self._distance_within(rows) for rows in members])
        self.alike = spreads < near
        """Says for each class whether all its pictures may be near-copies of one."""
        self.groups: dict[int, np.ndarray] = {}
        """For each distinct example, by its row, the rows of all its copies and its own."""
        for rows, spread in zip(members, spreads, strict=True):
            self._group(rows, max(_SAME, min(near, _NEAR_WITHIN * spread)))

    def distinct(self) -> np.ndarray:
        """Counts each class's different pictures."""
        return np.bincount(self._truth[list(self.groups)])

    def weights(self) -> np.ndarray:
        """Weighs each example, so that a picture and its copies weigh 1 in all."""
        weights = np.zeros(len(self._truth))
        for rows in self.groups.values():
            weights[rows] += 1 / len(rows)
        return weights

    def _group(self, rows: np.ndarray, distance: float) -> None:
        """An example is distinct unless it lies within `distance` of an earlier distinct one."""
        units, claimed = self._units[rows], np.zeros(len(rows), bool)
        for start in range(0, len(rows), _BLOCK):
            block = _distances(units[start : start + _BLOCK], units) <= distance
            for at, near in enumerate(block, start):
                if not claimed[at]:
                    self.groups[int(rows[at])] = rows[near]
                    claimed |= near

    def _distance_across(self, members: list[np.ndarray]) -> float:
        """Each class is drawn from equally often, and its draws are paired with the next one's."""
        random = np.random.default_rng(0)
        drawn = self._units[[random.choice(rows, _PAIRS // len(members) + 1) for rows in members]]
        return 1 - float(np.median(np.einsum("cnd,cnd->cn", drawn, np.roll(drawn, 1, axis=0))))

    def _distance_within(self, rows: np.ndarray) -> float:
        """Takes the upper quartile, which neither many copies nor a few strays can move."""
        sample = self._units[np.random.default_rng(0).permutation(rows)[:_BLOCK]]
        pairs = _distances(sample, sample)[np.triu_indices(len(sample), 1)]
        return float(np.quantile(pairs, 0.75)) if len(pairs) else 0


def _distances(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Gives each pair's cosine distance, in a form that is 0 for two vectors of zeros too."""
    halves = [np.square(units).sum(axis=1) / 2 for units in (some, others)]
    distances: np.ndarray = halves[0][:, None] + halves[1] - some @ others.T
    return distances
