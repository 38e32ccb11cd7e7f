"""Finds the copies and near-copies among a class's examples.

A picture would pass any test if its copy were still among the examples. So each picture is tested
once, however many copies it has, and is held out together with them.
"""

import numpy as np

SAME = 1e-4
"""The cosine distance within which two vectors are of the same picture."""
_NEAR = 0.15  # of the usual distance between two classes, so that the rule suits any base
_PAIRS = 10_000
_BLOCK = 256  # examples that are compared with their whole class at once

Copies = dict[int, np.ndarray]
"""For each distinct example, by its row, the rows of all its copies and its own."""


def near_distance(units: np.ndarray, classes: np.ndarray) -> float:
    """The cosine distance within which a picture is a near-copy of another."""
    random = np.random.default_rng(0)
    members = [np.flatnonzero(classes == each) for each in np.unique(classes)]
    # Each class is drawn from equally often, and its draws are paired with the next class's.
    drawn = units[[random.choice(rows, _PAIRS // len(members) + 1) for rows in members]]
    distances = 1 - np.einsum("cnd,cnd->cn", drawn, np.roll(drawn, 1, axis=0))
    return max(SAME, _NEAR * float(np.median(distances)))


def within(some: np.ndarray, others: np.ndarray, distance: float) -> np.ndarray:
    """Says for each pair whether its cosine distance is at most `distance`."""
    squares = [np.square(units).sum(axis=1) / 2 for units in (some, others)]  # 0 for a zero vector
    near: np.ndarray = squares[0][:, None] + squares[1] - some @ others.T <= distance
    return near


def find(units: np.ndarray, classes: np.ndarray, distance: float) -> Copies:
    """An example is distinct unless it lies within `distance` of an earlier distinct one."""
    copies: Copies = {}
    claimed = np.zeros(len(units), bool)
    for each in np.unique(classes):
        rows = np.flatnonzero(classes == each)
        members = units[rows]
        for block in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
            for row, near in zip(block, within(units[block], members, distance), strict=True):
                if not claimed[row]:
                    copies[int(row)] = rows[near]
                    claimed[rows[near]] = True
    return copies


def shares(copies: Copies, count: int) -> np.ndarray:
    """How much each of `count` examples weighs, so that a picture and its copies weigh 1 in all."""
    weights = np.zeros(count)
    for rows in copies.values():
        weights[rows] += 1 / len(rows)
    return weights
