"""What every task tells the rest of the service."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from msgspec import Struct
from pydantic import BaseModel

from foveate.errors import ModelError
from foveate.images.geometry import Size, Window
from foveate.tasks.input import Input

Outputs = Sequence[np.ndarray]
"""It holds a graph's output for each of the self-check's two pictures."""

# As strict as a cosine of 0.99, which leaves room for other GPUs, and it sees a wrong scale too.
_MAX_RELATIVE_ERROR = 0.14
_NOISE = 0.01
TOLERANCE = 0.25
"""Two versions' numbers agree within this share of an output's spread, or of a vector's length."""


class Selection(Struct, array_like=True, frozen=True, gc=False):
    """Says what a client wants of one head. With only a head, it wants the whole output."""

    head: str
    top_k: int | None = None
    """It is at most the head's width."""
    threshold: float | Literal["model"] | None = None


class Task(ABC):
    """Says how one of a model's outputs is postprocessed, checked and compared."""

    name: ClassVar[str]
    noun: ClassVar[str]
    """Messages use this word for such a model."""
    tensor: ClassVar[str]
    """The output has this name, unless the manifest gives another."""
    usual_model: ClassVar[str] = ""
    """The catalogue has this model for the task."""
    labelled: ClassVar[bool] = False
    patience: ClassVar[int] = 1
    """One batch may take this many times `hang_timeout`."""
    always_admitted: ClassVar[int] = 3
    """This many views are let in whatever wait is expected, so that the estimate can recover."""

    def __init__(self, input: Input, output: Mapping[str, Any], labels: Sequence[str]) -> None:
        """`output` is the manifest's `[output]` table. Raises ValueError if it does not suit."""
        self.input = input
        self.labels = labels

    @classmethod
    def advise_adding(cls) -> str:
        return f"There is no {cls.noun} yet. Run `foveate add {cls.usual_model}`"

    @abstractmethod
    def describe(self) -> str:
        """Gives the output's size, for `foveate list`."""

    @abstractmethod
    def window(self, picture: Size, max_side: int) -> Window:
        """Gives the part of an upright picture that the model sees."""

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

    summary: ClassVar[str]
    """The OpenAPI document says that the route gives this for a picture."""
    options: ClassVar[type[BaseModel]] = NoOptions
    """A request may have these options."""
    reply: ClassVar[type[BaseModel]]
    """A reply has this name, and the one member that `to_json` writes."""
    width: int
    """A postprocessed row has this many numbers."""
    graph_width: int
    """The graph gives this many numbers for that row."""

    def __init__(self, input: Input, output: Mapping[str, Any], labels: Sequence[str]) -> None:
        super().__init__(input, output, labels)
        if not input.size:
            raise ValueError(f"a model to {self.name} needs input.size")

    def window(self, picture: Size, max_side: int) -> Window:
        return self.input.window(picture)

    def selection(self, head: str, options: Any) -> Selection:
        """Raises BadParameter for options that make no sense for this model."""
        return Selection(head)

    def count(self, rows: np.ndarray, selection: Selection) -> list[int]:
        """Says how many predictions `select` would give for each row."""
        return [0] * len(rows)

    def select(self, rows: np.ndarray, selection: Selection) -> Sequence[Any]:
        """Gives a result for each of a batch's postprocessed rows."""
        return list(rows)

    @abstractmethod
    def to_json(self, result: Any) -> str:
        """Writes what a request to the task's own route selects, as a member of a JSON object."""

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
