"""A picture to a score for each class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from foveate.errors import ModelError
from foveate.tasks.base import Outputs, RowTask
from foveate.tasks.input import Input, Table


class Output(Table):
    """A classifier's `[output]` table."""


class Classify(RowTask):
    name, noun, usual_model = "classify", "classifier", "resnet50"
    labelled = True
    tensor = "scores"

    def __init__(self, input: Input, output: Mapping[str, Any], labels: Sequence[str]) -> None:
        super().__init__(input, output, labels)
        self.output = Output.model_validate(output)
        self.width = len(labels)

    def describe(self) -> str:
        return f"{super().describe()}, {self.width} classes"

    def finish(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs)

    def check_sense(self, outputs: Outputs) -> None:
        if outputs[0].shape != (self.width,):
            raise ModelError(f"There are {self.width} labels for {outputs[0].size} classes")
        super().check_sense(outputs)

    def _compare_values(self, got: Outputs, expected: Outputs) -> None:
        # Softmax ignores an offset, and a large one would hide any error.
        super()._compare_values(*([row - row.mean() for row in rows] for rows in (got, expected)))


def softmax(logits: np.ndarray) -> np.ndarray:
    scores: np.ndarray = np.ascontiguousarray(logits - logits.max(axis=1, keepdims=True))
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def best_classes(scores: np.ndarray, count: int) -> list[int]:
    count = min(count, len(scores))
    return sorted(scores.argpartition(-count)[-count:].tolist(), key=scores.item, reverse=True)
