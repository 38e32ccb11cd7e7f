"""The shapes of requests and replies."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from foveate.api.problems import Problem
from foveate.images.encode import OutputFormat
from foveate.repository.manifest import Input, Task


class ModelQuery(BaseModel):
    model: str = Field("", description="Left out, the default model for the route.")


class ClassifyQuery(ModelQuery):
    top_k: int = Field(5, ge=1, description="More than the model has gives all its classes.")


class StylizeQuery(ModelQuery):
    format: OutputFormat = "jpeg"
    max_side: int | None = Field(None, ge=1, description="By default the service's maximum.")


class Prediction(BaseModel):
    index: int
    label: str
    score: float


class Classification(BaseModel):
    model: str
    predictions: list[Prediction]


class FilePredictions(BaseModel):
    filename: str
    predictions: list[Prediction]


class FileError(BaseModel):
    filename: str
    error: Problem


class BatchClassification(BaseModel):
    model: str
    results: list[FilePredictions | FileError]


class ModelInfo(BaseModel):
    name: str
    task: Task | None
    default: bool
    state: Literal["loading", "ready", "failed"]
    detail: str | None = Field(description="The progress of a load, or why it failed.")
    input: Input | None
    classes: int | None
    precision: str | None
    instance_norm: str | None
    runtime: str
    decoder: str
    devices: list[str]
    fallbacks: dict[str, str] = Field(description="Each part that runs a slower way, and why.")


class ModelList(BaseModel):
    models: list[ModelInfo]


def _object(**properties: Any) -> dict[str, Any]:
    return {"schema": {"type": "object", "properties": properties, "required": list(properties)}}


# The routes read their bodies themselves, so FastAPI can't derive these.
BINARY = {"type": "string", "format": "binary"}
ONE_PICTURE = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": _object(file=BINARY),
            "application/octet-stream": {"schema": BINARY},
            "application/json": _object(image={"type": "string", "title": "Base64 or data URI"}),
        },
    }
}
MANY_PICTURES = {
    "requestBody": {
        "required": True,
        "content": {"multipart/form-data": _object(files={"type": "array", "items": BINARY})},
    }
}
