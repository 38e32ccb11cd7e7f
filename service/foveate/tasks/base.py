"""What every task tells the rest of the service."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel

from foveate.errors import ModelError
from foveate.images.geometry import Size, Window
from foveate.tasks.input import Input

Outputs = Sequence[np.ndarray]
"""What a graph made of each of the self-check's two pictures."""

# As strict as a cosine of 0.99, which leaves room for other GPUs, and it sees a wrong scale too.
_MAX_RELATIVE_ERROR = 0.14
_NOISE = 0.01
TOLERANCE = 0.25
"""Two versions' numbers agree within this share of an output's spread, or of a vector's length."""


class Task(ABC):
    """How one of a model's outputs is finished and checked."""

    name: ClassVar[str]
    noun: ClassVar[str]
    """What a message calls such a model."""
    tensor: ClassVar[str]
    """What the output is called, unless the manifest names it."""
    usual_model: ClassVar[str] = ""
    """The catalogue's model for this task."""
    labelled: ClassVar[bool] = False
    dtype: ClassVar[np.dtype[Any]]
    patience: ClassVar[int] = 1
    """How many times `hang_timeout` one batch may take."""
    always_admitted: ClassVar[int] = 3
    """So few views are let in whatever the expected wait, which they then correct."""

    def __init__(self, input: Input, output: Mapping[str, Any], labels: Sequence[str]) -> None:
        """`output` is the manifest's `[output]` table. Raises ValueError if it does not suit."""
        self.input = input
        self.labels = labels

    @classmethod
    def advise_adding(cls) -> str:
        source = cls.usual_model or f"SOURCE --task {cls.name}"
        return f"There is no {cls.noun} yet. Run `foveate add {source}`"

    @abstractmethod
    def describe(self) -> str:
        """The output's size, for `foveate list`."""

    @abstractmethod
    def window(self, picture: Size, max_side: int) -> Window:
        """What the model sees of an upright picture."""

    @abstractmethod
    def output_shape(self, window: Window) -> tuple[int, ...]:
        """Of one view's finished output."""

    def postprocess(self, outputs: np.ndarray) -> np.ndarray:
        """Turns a batch of the graph's outputs into what clients get."""
        return outputs

    def check_sense(self, outputs: Outputs) -> None:
        """Judges what can be judged with nothing to compare against. Raises ModelError."""
        if not all(np.isfinite(output).all() for output in outputs):
            raise ModelError("The model's output is not finite")
        if np.array_equal(outputs[0], outputs[1]):
            raise ModelError("The model gives the same output for different pictures")

    @abstractmethod
    def compare(self, got: Outputs, expected: Outputs) -> None:
        """Raises ModelError unless `got` is as good as ONNX Runtime's outputs."""


class NoOptions(BaseModel):
    pass


class RowTask(Task):
    """A task that turns a view of fixed size into a row of numbers. It gets routes of its name."""

    dtype = np.dtype(np.float32)
    summary: ClassVar[str]
    """What the route gives for a picture, for the OpenAPI document."""
    options: ClassVar[type[BaseModel]] = NoOptions
    """What a request may ask of it."""
    reply: ClassVar[type[BaseModel]]
    """The one member that `to_json` writes, under the name of a reply that holds it."""
    width: int
    """How many numbers a finished row has."""
    graph_width: int
    """How many of them the graph gives."""

    def __init__(self, input: Input, output: Mapping[str, Any], labels: Sequence[str]) -> None:
        super().__init__(input, output, labels)
        if not input.size:
            raise ValueError(f"a model to {self.name} needs input.size")

    def window(self, picture: Size, max_side: int) -> Window:
        return self.input.window(picture)

    def output_shape(self, window: Window) -> tuple[int, ...]:
        return (self.width,)

    def check_options(self, options: Any) -> None:
        """Raises BadParameter for options that make no sense for this model."""

    @abstractmethod
    def to_json(self, row: np.ndarray, options: Any) -> str:
        """A finished row as a member of a JSON object."""

    @property
    @abstractmethod
    def rule(self) -> str:
        """Says what two versions must have in common to agree, as in "they agree on ..."."""

    @abstractmethod
    def agrees(
        self, rows: np.ndarray, other: Self, other_rows: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        """Says for each picture whether another version's row keeps `rule`.

        `spread` is each of our outputs' standard deviation over many pictures.
        """

    def compare(self, got: Outputs, expected: Outputs) -> None:
        ours, theirs = np.array(got), np.array(expected)
        error, size = (np.sqrt(np.mean(rows**2, axis=1)) for rows in (ours - theirs, theirs))
        if (error > _MAX_RELATIVE_ERROR * size + _NOISE).any():
            raise ModelError(f"The outputs are {error.max():.3g} RMS from ONNX Runtime's")
        if np.linalg.norm(ours[0] - ours[1]) < np.linalg.norm(theirs[0] - theirs[1]) / 2:
            raise ModelError("The model gives nearly the same output for different pictures")
