"""model.toml: what a model does and how pictures are prepared for it."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from foveate.errors import ModelError, explain
from foveate.images import geometry
from foveate.images.resize import Filter

FORMAT = 1

Task = Literal["classify", "stylize"]
Precision = Literal["fp16", "fp32"]
Side = Annotated[int, Field(gt=0, le=4096)]
Positive = Annotated[float, Field(gt=0)]


class _Table(BaseModel):
    # A misspelt key would otherwise give wrong answers quietly.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Input(_Table):
    """The model gets (pixel / 255 * white - mean) / std, in NCHW order."""

    size: tuple[Side, Side] | None = None
    resize: Side | tuple[Side, Side] | None = None
    crop_offset: Literal["floor", "round"] = "floor"
    filter: Filter = "bilinear"
    channels: Literal["rgb", "bgr"] = "rgb"
    white: Positive = 1
    mean: tuple[float, float, float] = (0, 0, 0)
    std: tuple[Positive, Positive, Positive] = (1, 1, 1)

    @model_validator(mode="after")
    def _crop_fits(self) -> Self:
        if self.size and min(self.window((1, 1))) < 0:
            raise ValueError(f"resize {self.resize} is smaller than size {self.size}")
        return self

    @property
    def gain(self) -> list[float]:
        """With `bias`, the whole normalization as one multiply-add for each plane."""
        return [self.white / 255 / std for std in self.std]

    @property
    def bias(self) -> list[float]:
        return [-mean / std for mean, std in zip(self.mean, self.std, strict=True)]

    def window(self, picture: geometry.Size) -> geometry.Window:
        assert self.size, "only a classifier crops"
        return geometry.centre_crop(picture, self.resize or self.size, self.size, self.crop_offset)


class Source(_Table):
    """Where the weights come from, on huggingface.co."""

    repo: str
    revision: str | None = None
    file: str | None = None
    sha256: str | None = None
    license: str | None = None


class Manifest(_Table):
    format: Literal[1]
    task: Task
    precision: Precision = "fp16"
    instance_norm: Literal["auto", "plugin", "native"] = "auto"
    max_batch: PositiveInt | None = None
    input: Input
    source: Source | None = None

    @model_validator(mode="after")
    def _size_suits_task(self) -> Self:
        if (self.task == "classify") != bool(self.input.size):
            raise ValueError("a classifier needs input.size, and a style takes none")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
            if isinstance(table.get("format"), int) and table["format"] > FORMAT:
                raise ModelError(f"{path} has format {table['format']}: upgrade foveate")
            return cls.model_validate(table)
        except ValidationError as error:
            raise ModelError(f"{path}: {explain(error.errors())}") from None
        except (OSError, ValueError) as error:
            raise ModelError(f"Can't read {path}: {error}") from None

    def write(self, path: Path) -> None:
        path.write_text(tomli_w.dumps(self.model_dump(exclude_none=True)), "utf-8")
