"""What every task tells the rest of the service."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from foveate.errors import ModelError
from foveate.images.geometry import Size, Window
from foveate.tasks.input import Input

Outputs = Sequence[np.ndarray]
"""What a graph made of each of the self-check's two pictures."""

# As strict as a cosine of 0.99, which leaves room for other GPUs, and it sees a wrong scale too.
_MAX_RELATIVE_ERROR = 0.14
_NOISE = 0.01


class Task(ABC):
    """One model's purpose, with the settings of its manifest."""

    name: ClassVar[str]
    noun: ClassVar[str]
    """What a message calls such a model."""
    usual_model: ClassVar[str] = ""
    """The catalogue's model, which is the default wherever it is served."""
    labelled: ClassVar[bool] = False
    gives_picture: ClassVar[bool]
    """If so, pictures of any size run one at a time. If not, crops run in batches."""
    dtype: ClassVar[np.dtype[Any]]
    patience: ClassVar[int] = 1
    """How many times `hang_timeout` one batch may take."""
    always_admitted: ClassVar[int] = 3
    """So few pictures are let in whatever the expected wait, which they then correct."""

    def __init__(self, input: Input, output: Mapping[str, Any], labels: Sequence[str]) -> None:
        """`output` is the manifest's `[output]` table. Raises ValueError if it does not suit."""
        if self.gives_picture == bool(input.size):
            need = "takes no" if self.gives_picture else "needs"
            raise ValueError(f"a model to {self.name} {need} input.size")
        self.input = input
        self.labels = labels

    @classmethod
    def advise_adding(cls) -> str:
        source = cls.usual_model or f"SOURCE --task {cls.name}"
        return f"There is no {cls.noun} yet. Run `foveate add {source}`"

    @abstractmethod
    def describe(self) -> str:
        """Its sizes, for `foveate list`."""

    @abstractmethod
    def window(self, picture: Size, max_side: int) -> Window:
        """What the model sees of an upright picture."""

    @abstractmethod
    def output_shape(self, window: Window) -> tuple[int, ...]:
        """Of one picture's finished output."""

    def finish(self, outputs: np.ndarray) -> np.ndarray:
        """Turns a batch of the graph's outputs into what clients get."""
        return outputs

    def check_sense(self, outputs: Outputs) -> None:
        """Judges what can be judged with nothing to compare against. Raises ModelError."""
        if not all(np.isfinite(output).all() for output in outputs):
            raise ModelError("The model's output is not finite")
        if np.array_equal(outputs[0], outputs[1]):
            raise ModelError("The model gives the same output for different pictures")

    def compare(self, got: Outputs, expected: Outputs) -> None:
        """Raises ModelError unless `got` is as good as ONNX Runtime's outputs."""
        if [output.shape for output in got] != [output.shape for output in expected]:
            raise ModelError(f"The output has shape {got[0].shape}, not {expected[0].shape}")
        self.check_sense(got)
        self._compare_values(got, expected)

    @abstractmethod
    def _compare_values(self, got: Outputs, expected: Outputs) -> None: ...


class RowTask(Task):
    """A task that turns a crop of fixed size into a row of numbers."""

    gives_picture = False
    dtype = np.dtype(np.float32)
    tensor: ClassVar[str]
    """The row's name in the Open Inference Protocol."""
    width: int
    """How many numbers a finished row has."""

    def window(self, picture: Size, max_side: int) -> Window:
        return self.input.window(picture)

    def output_shape(self, window: Window) -> tuple[int, ...]:
        return (self.width,)

    def describe(self) -> str:
        return "x".join(map(str, self.input.size or ()))

    def _compare_values(self, got: Outputs, expected: Outputs) -> None:
        ours, theirs = np.array(got), np.array(expected)
        error, size = (np.sqrt(np.mean(rows**2, axis=1)) for rows in (ours - theirs, theirs))
        if (error > _MAX_RELATIVE_ERROR * size + _NOISE).any():
            raise ModelError(f"The outputs are {error.max():.3g} RMS from ONNX Runtime's")
        if np.linalg.norm(ours[0] - ours[1]) < np.linalg.norm(theirs[0] - theirs[1]) / 2:
            raise ModelError("The model gives nearly the same output for different pictures")
