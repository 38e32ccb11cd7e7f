"""The `[input]` table of model.toml: how a picture is prepared for a model."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from foveate.images import geometry
from foveate.images.resize import Filter

Side = Annotated[int, Field(gt=0, le=4096)]
Positive = Annotated[float, Field(gt=0)]


class Table(BaseModel):
    """A table of model.toml."""

    # A misspelt key would otherwise give wrong answers quietly.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Input(Table):
    """The model gets (pixel / 255 * white - mean) / std, in NCHW order."""

    size: tuple[Side, Side] | None = None
    resize: Side | tuple[Side, Side] | None = None
    keep_ratio: bool = Field(False, exclude_if=lambda keep: not keep)
    """With two sides in `resize`, the picture covers them instead of being stretched to them."""
    crop_offset: Literal["floor", "round"] = "floor"
    filter: Filter = "bilinear"
    channels: Literal["rgb", "bgr"] = "rgb"
    white: Positive = 1
    mean: tuple[float, float, float] = (0, 0, 0)
    std: tuple[Positive, Positive, Positive] = (1, 1, 1)

    @model_validator(mode="after")
    def _crop_fits(self) -> Self:
        sides = (self.resize,) * 2 if isinstance(self.resize, int) else self.resize
        if self.size and sides and min(self.window(sides)) < 0:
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
        assert self.size, "only an input of fixed size is cropped"
        resize = self.resize or self.size
        if self.keep_ratio and not isinstance(resize, int):
            shrink = min(picture[0] / resize[0], picture[1] / resize[1])
            resize = round(picture[0] / shrink), round(picture[1] / shrink)
        return geometry.centre_crop(picture, resize, self.size, self.crop_offset)
