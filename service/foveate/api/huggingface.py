"""/hf/NAME: image classification as `huggingface_hub.InferenceClient` asks for it."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError

from foveate.api import json_body, openapi, options, schemas, uploads
from foveate.api.exchange import Exchange
from foveate.errors import BadParameter, MalformedBody, RequestError, explain
from foveate.images import formats
from foveate.images.upload import Upload
from foveate.serving.inference import InferRequest
from foveate.tasks.classify import Classify, Ranking

router = APIRouter(tags=["hugging face"])
_WHAT_TO_SEND = 'Send the picture as the body, or {"inputs": "<base64>", "parameters": {...}}.'


class HuggingFaceParameters(Ranking, schemas.PictureQuery):
    output: str = Field("", description="Which head answers, if the model has several.")
    version: str = Field("", description="Left out, the model's default version.")
    function_to_apply: str | None = Field(None, description="Only the model's own activation.")


class HuggingFaceRequest(options.Strict):
    ignored = ("options",)

    inputs: str = Field(description="The picture file, in base64.")
    parameters: dict[str, Any] | None = Field(None, description="The same as in the query.")
    version: str | int = ""


class ScoredLabel(BaseModel):
    label: str
    score: float


_BODY = openapi.takes(
    HuggingFaceRequest, also={"application/octet-stream": {"schema": schemas.BINARY}}
)


@router.post("/hf/{name}", openapi_extra=_BODY)
async def image_classification(
    request: Request,
    response: Response,
    name: str,
    query: Annotated[HuggingFaceParameters, Query()],
) -> list[ScoredLabel]:
    """The best labels for one picture, in the form of Hugging Face's inference API."""
    exchange = Exchange.of(request)
    exchange.pick(name, "classify", query.version)
    with exchange.admit() as call:
        data, fields = await _read(await uploads.read_body(exchange))
        parameters = options.merge(query, fields)
        model = exchange.pick(name, "classify", parameters.version)
        task = model.signature.heads[
            head := model.signature.head_for("classify", parameters.output)
        ]
        assert isinstance(task, Classify)
        selections = ((task.selection(head, parameters),),)
        if parameters.function_to_apply not in (None, task.activation):
            raise BadParameter(f"function_to_apply: the model {name} applies {task.activation}")
        result = await exchange.service.pipeline.run(
            call, InferRequest((model,), selections, bits=parameters.bits), Upload([data])
        )
    response.headers["x-model-version"] = model.version
    best = zip(*result.output, strict=True)
    return [ScoredLabel(label=task.labels[index], score=score) for index, score in best]


async def _read(body: bytes) -> tuple[bytes, options.Pairs]:
    if formats.is_image(body) or not body[:64].lstrip().startswith(b"{"):
        return body, []
    try:
        asked = HuggingFaceRequest.model_validate(await json_body.parse(body))
    except RequestError as error:
        raise type(error)(f"{error} {_WHAT_TO_SEND}") from None
    except ValidationError as error:
        if error.errors()[0]["loc"][:1] == ("parameters",):
            raise BadParameter(explain(error.errors())) from None
        raise MalformedBody(f"{explain(error.errors())}. {_WHAT_TO_SEND}") from None
    fields = [("version", asked.version), *(asked.parameters or {}).items()]
    return await json_body.decode_base64(asked.inputs), fields
