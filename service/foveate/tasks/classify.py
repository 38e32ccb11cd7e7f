"""A picture to a score for each class."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, GetPydanticSchema, PositiveInt
from pydantic_core.core_schema import custom_error_schema

from foveate.errors import BadParameter, ModelError
from foveate.tasks.base import TOLERANCE, Outputs, RowTask, Selection
from foveate.tasks.input import Input, Table

Activation = Literal["softmax", "sigmoid", "none"]
# One error, in place of one for each side of the union.
Threshold = Annotated[
    FiniteFloat | Literal["model"],
    GetPydanticSchema(
        lambda kind, schema_of: custom_error_schema(
            schema_of(kind), "threshold", custom_error_message="Input should be a number or 'model'"
        )
    ),
]
Ranked = tuple[list[int], list[float]]
"""It has the indexes of some classes and their scores, the best first."""

_MAX_SIGMOID_ERROR = 0.05
_USUAL_TOP_K = 5
_FEW = 100  # this many passes over the scores are quicker than sorting them
_USUAL_THRESHOLD = 0.5
_ROUNDING = 1e-3  # FP16 changes a number by this share, even where the output has no spread
_RULES = {
    "softmax": "the best label",
    "sigmoid": "the labels that pass their thresholds",
    "none": f"every number, to within {TOLERANCE:.0%} of its spread",
}


class Output(Table):
    """A classifier's `[output]` table."""

    activation: Activation = "softmax"
    thresholds: list[float] | None = None
    """Each label has one, which `threshold=model` applies."""
    size: PositiveInt | None = None
    """One of several heads states how many numbers the graph gives, if not one for each label."""


class Ranking(BaseModel):
    top_k: int | None = Field(
        None, ge=1, description="The most predictions. By default 5, or all with a `threshold`."
    )
    threshold: Threshold | None = Field(
        None,
        description="Keeps the predictions that score at least this. "
        "`model` applies the threshold that the model stores for each label.",
    )


class Prediction(BaseModel):
    index: int
    label: str
    score: float


class Classification(BaseModel):
    predictions: list[Prediction]


class Classify(RowTask):
    name, noun, tensor, usual_model = "classify", "classifier", "scores", "resnet50"
    summary, options, reply = "The best labels", Ranking, Classification
    labelled = True

    def __init__(self, input: Input, output: Mapping[str, Any], labels: Sequence[str]) -> None:
        super().__init__(input, output, labels)
        self.output = Output.model_validate(output)
        self.activation = self.output.activation
        self.width = len(labels)
        self.graph_width = self.output.size or self.width
        self._thresholds = np.array(self.output.thresholds or [], np.float64)

    def describe(self) -> str:
        return f"{self.width} classes"

    def selection(self, head: str, options: Ranking) -> Selection:
        if options.threshold == "model":
            if not self.output.thresholds:
                raise BadParameter("threshold: this model stores no thresholds. Give a number.")
        elif (options.threshold or 0) > 1 and self.activation != "none":
            raise BadParameter(
                f"threshold: this model's scores run from 0 to 1, not to {options.threshold:g}."
            )
        usual = _USUAL_TOP_K if options.threshold is None else self.width
        return Selection(head, min(options.top_k or usual, self.width), options.threshold)

    def count(self, rows: np.ndarray, selection: Selection) -> list[int]:
        most = selection.top_k or 0
        if selection.threshold is None:
            return [most] * len(rows)
        return list(self._passing(rows, selection).sum(axis=1).clip(max=most).tolist())

    def select(self, rows: np.ndarray, selection: Selection) -> Sequence[Ranked | np.ndarray]:
        if not selection.top_k:
            return list(rows)
        if selection.threshold is None:
            return list(zip(*best_classes(rows, selection.top_k), strict=True))
        counts = self.count(rows, selection)
        passing = np.where(self._passing(rows, selection), rows, -np.inf)
        ranked = zip(*best_classes(passing, max(counts, default=0)), counts, strict=True)
        return [(indexes[:count], scores[:count]) for indexes, scores, count in ranked]

    def to_json(self, result: Ranked) -> str:
        starts = self._starts
        items = [f"{starts[index]}{score:.6g}}}" for index, score in zip(*result, strict=True)]
        return f'"predictions":[{",".join(items)}]'

    def best(self, result: Ranked | np.ndarray) -> tuple[str, float] | None:
        """Gives the best label of a result and its score, unless no label has passed."""
        if isinstance(result, np.ndarray):
            return self.labels[int(result.argmax())], float(result.max())
        indexes, scores = result
        return (self.labels[indexes[0]], scores[0]) if indexes else None

    def postprocess(self, outputs: np.ndarray) -> np.ndarray:
        if self.activation == "softmax":
            return softmax(outputs)
        if self.activation == "none":
            return outputs
        if self._is_binary(outputs[0]):
            outputs = np.hstack([-outputs, outputs])  # 1 - p and p
        return sigmoid(outputs)

    @property
    def rule(self) -> str:
        return _RULES[self.activation]

    def agrees(
        self, rows: np.ndarray, other: Self, other_rows: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        """Labels are matched by name, since a new version may have them in another order."""
        if self.activation != "none":
            tags = self.activation == "sigmoid"
            ours, theirs = self._named(rows, tags), other._named(other_rows, tags)
            return np.array([a == b for a, b in zip(ours, theirs, strict=True)], bool)
        if sorted(self.labels) != sorted(other.labels):
            return np.zeros(len(rows), bool)
        order, other_order = (np.argsort(each.labels, kind="stable") for each in (self, other))
        error = np.abs(other_rows[:, other_order] - rows[:, order])
        return np.asarray(
            (error <= (TOLERANCE * spread + _ROUNDING * np.abs(rows))[:, order]).all(1)
        )

    def _named(self, rows: np.ndarray, by_threshold: bool) -> Iterator[set[str] | str]:
        """Gives each row's labels that pass their thresholds, or else its best label."""
        least = self._thresholds if self.output.thresholds else _USUAL_THRESHOLD
        for row in rows:
            passing = (row >= least).nonzero()[0].tolist() if by_threshold else []
            yield {self.labels[index] for index in passing} or self.labels[row.argmax()]

    def check_sense(self, outputs: Outputs) -> None:
        if outputs[0].shape != (self.width,) and not self._is_binary(outputs[0]):
            raise ModelError(f"There are {self.width} labels for {outputs[0].size} classes")
        if (count := len(self._thresholds)) not in (0, self.width):
            raise ModelError(f"There are {count} thresholds for {self.width} labels")
        # A format 1 manifest names no activation, and keeps its scores whatever they are.
        if self.width == 1 and self.activation == "softmax" and self.output.model_fields_set:
            raise ModelError("The softmax of one logit is always 1: its activation is sigmoid")
        super().check_sense(outputs)

    def compare(self, got: Outputs, expected: Outputs) -> None:
        if self.activation == "softmax":  # it ignores an offset, which would hide any error
            got, expected = ([row - row.mean() for row in rows] for rows in (got, expected))
        super().compare(got, expected)
        if self.activation == "sigmoid":  # each score stands alone, so one bad logit matters
            error = np.abs(sigmoid(np.array(got)) - sigmoid(np.array(expected))).max()
            if error > _MAX_SIGMOID_ERROR:
                raise ModelError(f"A score is {error:.3g} from ONNX Runtime's")

    @cached_property
    def _starts(self) -> list[str]:
        labels = enumerate(map(json.dumps, self.labels))
        return [f'{{"index":{index},"label":{label},"score":' for index, label in labels]

    def _passing(self, rows: np.ndarray, selection: Selection) -> np.ndarray:
        least = selection.threshold
        return np.asarray(rows >= (self._thresholds if least == "model" else np.float64(least)))

    def _is_binary(self, row: np.ndarray) -> bool:
        """Says whether one logit decides between two labels."""
        return self.activation == "sigmoid" and row.shape == (1,) and self.width == 2


def softmax(logits: np.ndarray) -> np.ndarray:
    scores: np.ndarray = np.ascontiguousarray(logits - logits.max(axis=1, keepdims=True))
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def sigmoid(logits: np.ndarray) -> np.ndarray:
    scores: np.ndarray = np.exp(-np.logaddexp(0, -logits))  # no logit overflows this form
    return scores


def best_classes(rows: np.ndarray, count: int) -> tuple[list[list[int]], list[list[float]]]:
    """Gives each row's best classes and their scores. Of equals, the lower index comes first."""
    each = np.arange(len(rows))
    if count > _FEW:
        indexes = np.argsort(-rows, axis=1, kind="stable")[:, :count].T
    else:
        left, indexes = rows.copy(), np.empty((count, len(rows)), np.intp)
        for best in indexes:
            left[each, left.argmax(axis=1, out=best)] = -np.inf
    return indexes.T.tolist(), rows[each, indexes].T.tolist()
