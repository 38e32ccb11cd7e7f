"""Judges whether two versions of a model give the same results."""

import numpy as np

from foveate.tasks.base import RowTask


class Agreement:
    """Applies the first head's rule. It learns each output's spread from all the rows it sees."""

    def __init__(self, first: RowTask, second: RowTask) -> None:
        self._first, self._second = first, second
        self._count = 0
        self._sums = np.zeros((2, first.width))

    def judge(self, first_rows: np.ndarray, second_rows: np.ndarray) -> np.ndarray:
        """Takes postprocessed rows, and says for each picture whether the two heads agree."""
        rows = first_rows.astype(np.float64)
        self._count += len(rows)
        self._sums += rows.sum(axis=0), np.square(rows).sum(axis=0)
        mean, mean_square = self._sums / self._count
        spread = np.sqrt(np.maximum(mean_square - mean**2, 0))
        return self._first.agrees(first_rows, self._second, second_rows, spread)
