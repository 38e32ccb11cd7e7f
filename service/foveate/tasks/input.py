"""The `[input]` table of model.toml: how a picture is prepared for a model."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from foveate.images import geometry
from foveate.images.resize import Filter, grey

Side = Annotated[int, Field(gt=0, le=4096)]
Positive = Annotated[float, Field(gt=0)]
Level = Annotated[int, Field(ge=0, le=255)]
_ONE_FOR_ALL = BeforeValidator(lambda each: (each,) * 3 if isinstance(each, int | float) else each)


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
    crop_offset: geometry.Rounding = "floor"
    pad: Annotated[tuple[Level, Level, Level], _ONE_FOR_ALL] | None = Field(
        None, exclude_if=lambda pad: not pad
    )
    """The whole picture is fitted within `resize`, and centred on this colour, in RGB."""
    pad_offset: geometry.Rounding = Field("round", exclude_if=lambda way: way == "round")
    filter: Filter = "bilinear"
    channels: Literal["rgb", "bgr", "grey"] = "rgb"
    white: Positive = 1
    mean: Annotated[tuple[float, float, float], _ONE_FOR_ALL] = (0, 0, 0)
    std: Annotated[tuple[Positive, Positive, Positive], _ONE_FOR_ALL] = (1, 1, 1)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        sides = (self.resize,) * 2 if isinstance(self.resize, int) else self.resize
        if self.size and sides and not self.pad and min(self.window(sides)) < 0:
            raise ValueError(f"resize {self.resize} is smaller than size {self.size}")
        if not self.size and (self.pad or self.planes == 1):
            raise ValueError("only an input of fixed size can be padded or grey")
        if self.planes == 1 and len({*self.mean}) + len({*self.std}) > 2:
            raise ValueError("a grey input has one mean and one std")
        return self

    @property
    def planes(self) -> int:
        return 1 if self.channels == "grey" else 3

    @property
    def fill(self) -> tuple[int, ...] | None:
        """Gives the padding's level in each channel of a picture, which is BGR or grey."""
        if self.pad and self.planes == 1:
            return (int(grey(np.array([[self.pad[::-1]]], np.uint8))[0, 0]),)
        return self.pad and self.pad[::-1]

    @property
    def gain(self) -> list[float]:
        """With `bias`, it makes the whole normalization one multiply-add for each plane."""
        return [self.white / 255 / std for std in self.std][: self.planes]

    @property
    def bias(self) -> list[float]:
        return [-mean / std for mean, std in zip(self.mean, self.std, strict=True)][: self.planes]

    def window(self, picture: geometry.Size) -> geometry.Window:
        assert self.size, "only an input of fixed size is cropped"
        resize = self.resize or self.size
        if self.pad:
            within = (resize, resize) if isinstance(resize, int) else resize
            return geometry.centre_pad(
                picture, within, self.size, self.crop_offset, self.pad_offset
            )
        if self.keep_ratio and not isinstance(resize, int):
            shrink = min(picture[0] / resize[0], picture[1] / resize[1])
            resize = round(picture[0] / shrink), round(picture[1] / shrink)
        return geometry.centre_crop(picture, resize, self.size, self.crop_offset)
