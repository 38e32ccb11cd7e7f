"""A picture to another of the same size."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from foveate.errors import ModelError
from foveate.images.geometry import STYLE_MULTIPLE, Size, Window, fit_and_pad
from foveate.images.samples import psnr
from foveate.tasks.base import Outputs, Task
from foveate.tasks.input import Input, Table

_MIN_PSNR = 32


class Output(Table):
    """A style's `[output]` table."""

    multiple: int = Field(STYLE_MULTIPLE, ge=1, le=256)
    """The graph takes only sides that this divides."""


class Stylize(Task):
    name, noun, usual_model = "stylize", "style", "mosaic"
    tensor = "picture"
    patience = 10  # a large picture takes a small CPU far longer than any batch of crops
    always_admitted = 1  # styles run strictly in turn, so a second can't overtake a slow first

    def __init__(self, input: Input, output: Mapping[str, Any], labels: Sequence[str]) -> None:
        super().__init__(input, output, labels)
        if input.size:
            raise ValueError(f"a model to {self.name} takes no input.size")
        self.output = Output.model_validate(output)

    def describe(self) -> str:
        return "any size"

    def window(self, picture: Size, max_side: int) -> Window:
        return fit_and_pad(picture, max_side, self.output.multiple)

    def compare(self, got: Outputs, expected: Outputs) -> None:
        if (worst := min(map(psnr, got, expected))) < _MIN_PSNR:
            raise ModelError(f"The picture is only {worst:.1f} dB from ONNX Runtime's")
