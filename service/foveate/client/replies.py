"""What the service answers. Fields that a later service adds are ignored."""

import io
from typing import TypeVar

from PIL import Image
from pydantic import BaseModel, Field


class Reply(BaseModel):
    """Names the model that answered."""

    model: str
    version: str
    digest: str | None = Field(None, exclude=True, repr=False)
    """It identifies the model's files. `classify`, `embed` and `labels` give it."""


AnyReply = TypeVar("AnyReply", bound=Reply)


class Prediction(BaseModel):
    index: int
    label: str
    score: float


class Classification(Reply):
    predictions: list[Prediction]
    """The best comes first."""


class Embedding(Reply):
    embedding: list[float]


class Labels(Reply):
    output: str
    labels: list[str]
    """A prediction's `index` is its place in this list."""
    activation: str
    thresholds: list[float] | None
    """There is one for each label, if the model stores any."""


class ViewResult(Reply):
    """Holds what one output of one model gave for one box."""

    output: str
    box: tuple[int, int, int, int] | None
    """It is None for the whole picture."""
    predictions: list[Prediction] | None = None
    embedding: list[float] | None = None


class Analysis(BaseModel):
    results: list[ViewResult]
    """They are ordered by model, then box, then output."""


class StyledPicture(Reply):
    data: bytes = Field(repr=False)
    """It is a whole JPEG, PNG or WebP file."""

    def image(self) -> Image.Image:
        return Image.open(io.BytesIO(self.data))


class ModelOutput(BaseModel):
    name: str
    task: str
    classes: int | None = None
    activation: str | None = None


class ModelTrial(BaseModel):
    """Describes a version that runs on `percent` of the requests, as a "shadow" or a "canary"."""

    version: str
    kind: str
    percent: float
    comparisons: int | None = None
    agreement: float | None = None


class Model(BaseModel, extra="allow"):
    """Holds an entry of `/models`, with all the fields that it has there."""

    name: str
    task: str | None
    default: bool
    state: str
    detail: str | None
    version: str | None
    """It is None until a version has loaded."""
    versions: list[str]
    digest: str | None = None
    """It identifies the files of `version`."""
    tasks: list[str] = []
    default_for: list[str] = []
    """For these tasks, it answers a request that names no model."""
    outputs: list[ModelOutput] = []
    trial: ModelTrial | None = None


class ModelList(BaseModel):
    models: list[Model]
