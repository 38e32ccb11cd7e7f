"""The layer that turns a base's vector into logits. `graph.py` writes the same sums as ONNX."""

from dataclasses import dataclass

import numpy as np

NONE_OF_THESE = "none of these"
LEAST_LENGTH = 1e-9
"""It is added to each length, since a base may give a blank picture a vector of zeros."""
MAX_LEAD = 7.0
"""The most by which familiarity puts "none of these" above or below the best class's logit.

Without a limit, a stranger's other scores would all round to 0.
"""


@dataclass(frozen=True)
class Refusal:
    """Decides whether a picture is unlike the examples."""

    span: np.ndarray
    """Its columns are the directions in which the examples lie. See `familiarity`."""
    least: float
    """A picture that is less familiar than this gets "none of these"."""
    slope: float
    """How fast that label's logit rises as the familiarity falls."""

    def lead(self, familiar: np.ndarray) -> np.ndarray:
        """By how much "none of these" beats the best class, which is 0 at `least`."""
        lead: np.ndarray = MAX_LEAD * np.tanh((self.least - familiar) * self.slope / MAX_LEAD)
        return lead


@dataclass(frozen=True)
class Head:
    """It has a column for each class, and a last one for the counter-examples if there were any."""

    weights: np.ndarray
    bias: np.ndarray
    classes: int
    refusal: Refusal | None

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        units = unit_length(vectors)
        logits: np.ndarray = units @ self.weights + self.bias
        if not self.refusal:
            return logits
        lead = self.refusal.lead(familiarity(units, self.refusal.span))
        return with_none_of_these(logits, self.classes, lead)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    units: np.ndarray = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + LEAST_LENGTH)
    return units


def familiarity(units: np.ndarray, span: np.ndarray) -> np.ndarray:
    """The share of each vector that the examples can account for, from 0 to 1."""
    shares: np.ndarray = np.square(units @ span).sum(axis=1)
    return shares


def with_none_of_these(logits: np.ndarray, classes: int, lead: np.ndarray) -> np.ndarray:
    """The last label wins if a picture is unfamiliar, or is most like the counter-examples."""
    unfamiliar = logits[:, :classes].max(axis=1) + lead
    none = np.column_stack([unfamiliar, logits[:, classes:]]).max(axis=1)
    return np.column_stack([logits[:, :classes], none])
