"""A picture to a vector, for search and clustering."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, PositiveInt
from pydantic_core import to_json

from foveate.errors import ModelError
from foveate.tasks.base import TOLERANCE, Outputs, RowTask
from foveate.tasks.input import Input, Table

_MIN_COSINE = 0.99


class Output(Table):
    """An embedder's `[output]` table."""

    size: PositiveInt


class Embedding(BaseModel):
    embedding: list[float]


class Embed(RowTask):
    name, noun, tensor = "embed", "embedder", "embedding"
    summary, reply = "The vector", Embedding

    def __init__(self, input: Input, output: Mapping[str, Any], labels: Sequence[str]) -> None:
        super().__init__(input, output, labels)
        self.width = self.graph_width = Output.model_validate(output).size

    @classmethod
    def advise_adding(cls) -> str:
        return f"There is no {cls.noun} yet. Run `foveate add dinov2-small`, or use --task embed"

    def describe(self) -> str:
        return f"{self.width} numbers"

    def to_json(self, result: np.ndarray) -> str:
        return f'"embedding":{to_json(result.tolist()).decode()}'

    @property
    def rule(self) -> str:
        return f"the vector, to within {TOLERANCE:.0%} of its length"

    def agrees(
        self, rows: np.ndarray, other: Self, other_rows: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        if other.width != self.width:
            return np.zeros(len(rows), bool)
        error, length = (np.linalg.norm(each, axis=1) for each in (other_rows - rows, rows))
        return np.asarray(error <= TOLERANCE * length)

    def check_sense(self, outputs: Outputs) -> None:
        if outputs[0].shape != (self.width,):
            raise ModelError(f"output.size is {self.width}, but the graph gives {outputs[0].size}")
        super().check_sense(outputs)

    def compare(self, got: Outputs, expected: Outputs) -> None:
        # A unit vector's numbers are so small that the allowance for noise would hide an error.
        for ours, theirs in zip(got, expected, strict=True):
            if (product := ours @ theirs) < _MIN_COSINE * (
                lengths := _length(ours) * _length(theirs)
            ):
                raise ModelError(f"The cosine to ONNX Runtime's is only {product / lengths:.3f}")
        super().compare(got, expected)


def _length(vector: np.ndarray) -> float:
    return float(np.linalg.norm(vector))
