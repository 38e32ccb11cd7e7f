"""The shapes of requests and replies."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, create_model

from foveate.api.problems import Problem
from foveate.images.encode import OutputFormat
from foveate.images.geometry import Box
from foveate.repository.versions import Trial
from foveate.tasks import TaskName
from foveate.tasks.base import RowTask
from foveate.tasks.classify import Classification, Ranking
from foveate.tasks.embed import Embedding
from foveate.tasks.input import Input


def _box_text(box: object) -> object:
    """JSON may give a box as four numbers."""
    text = ",".join(map(str, box[:5])) if isinstance(box, list) else box
    if isinstance(text, str):
        Box.parse(text)
    return text


def _box_list(boxes: list[object]) -> list[object]:
    """Bare numbers are one box."""
    return [boxes] if boxes and isinstance(boxes[0], int | float) else boxes


BoxText = Annotated[str, BeforeValidator(_box_text), Field(examples=["10,20,110,220"])]
_BOX = "left,top,right,bottom, in pixels of the upright picture. It is clipped to the picture."


class PictureQuery(BaseModel):
    bits: int | None = Field(
        None, ge=1, le=16, description="How many bits of a 16-bit sample are used, such as 12."
    )


class ModelQuery(PictureQuery):
    model: str = Field("", description="Left out, the default model for the route.")
    version: str = Field("", description="Left out, the model's default version.")


class BoxQuery(PictureQuery):
    box: BoxText | None = Field(None, description=_BOX)


class RowQuery(BoxQuery, ModelQuery):
    output: str = Field("", description="Which head answers, if the model has several.")


class AnalyzeQuery(Ranking, PictureQuery):
    model: list[str] = Field([], description="NAME or NAME:VERSION. Left out, the default model.")
    box: Annotated[list[BoxText], BeforeValidator(_box_list)] = Field([], description=_BOX)


class StylizeQuery(ModelQuery):
    format: OutputFormat = "jpeg"
    max_side: int | None = Field(None, ge=1, description="By default the service's maximum.")


class Answered(BaseModel):
    model: str
    version: str


class FileResult(BaseModel):
    filename: str


class FileError(FileResult):
    error: Problem


def query_of(task: type[RowTask]) -> Any:
    return create_model(f"{task.name.title()}Query", __base__=(task.options, RowQuery))


def replies_of(task: type[RowTask]) -> tuple[type[BaseModel], type[BaseModel]]:
    """Returns the shape of the reply for one picture, and that for a batch."""
    name, (member,) = task.reply.__name__, task.reply.model_fields
    file = create_model(f"File{member.title()}", __base__=(task.reply, FileResult))
    results = list[file | FileError]
    return (
        create_model(name, __base__=(task.reply, Answered)),
        create_model(f"Batch{name}", __base__=Answered, results=(results, ...)),
    )


class ViewResult(Answered):
    output: str
    box: list[int] | None = Field(min_length=4, max_length=4, description="Null for the picture.")


class ViewPredictions(Classification, ViewResult):
    pass


class ViewEmbedding(Embedding, ViewResult):
    pass


class Analysis(BaseModel):
    results: list[ViewPredictions | ViewEmbedding]


class FileAnalysis(Analysis, FileResult):
    pass


class BatchAnalysis(BaseModel):
    results: list[FileAnalysis | FileError]


class OutputInfo(BaseModel):
    name: str
    task: TaskName
    classes: int | None
    activation: str | None


class TrialInfo(Trial):
    comparisons: int = Field(description="How many answers a shadow has been compared with.")
    agreement: float | None = Field(description="The share of them with the same best label.")


class ModelInfo(BaseModel):
    name: str
    task: TaskName | None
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
    version: str | None = Field(None, description="The version for requests that name none.")
    versions: list[str] = Field([], description="The versions that a request may name.")
    activation: str | None = Field(None, description="How a classifier's scores are made.")
    decoders: list[str] = Field([], description="The decoders that this model's pictures may use.")
    batch_sizes: list[int] = Field([], description="The batch sizes that are built so far.")
    digest: str | None = Field(None, description="The SHA-256 of all that decides its answers.")
    tasks: list[TaskName] = []
    default_for: list[TaskName] = Field([], description="The tasks whose default model it is.")
    outputs: list[OutputInfo] = []
    trial: TrialInfo | None = None


class ModelList(BaseModel):
    models: list[ModelInfo]


def _object(title: str, **properties: Any) -> dict[str, Any]:
    schema = {"title": title, "type": "object", "properties": properties}
    return {"schema": schema | {"required": list(properties)}}


# The routes read their bodies themselves, so FastAPI can't derive these.
BINARY = {"type": "string", "format": "binary"}
ONE_PICTURE = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": _object("PictureForm", file=BINARY),
            "application/octet-stream": {"schema": BINARY},
            "application/json": _object(
                "PictureJson", image={"type": "string", "description": "Base64, or a data URI."}
            ),
        },
    }
}
MANY_PICTURES = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": _object("PicturesForm", files={"type": "array", "items": BINARY})
        },
    }
}
