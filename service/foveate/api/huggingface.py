"""/hf/NAME: image classification as `huggingface_hub.InferenceClient` asks for it."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from foveate.api import json_body, openapi, options, schemas
from foveate.api.exchange import Exchange, Reply
from foveate.errors import BadParameter, MalformedBody, RequestError, explain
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


@router.post("/hf/{name}", response_model=list[ScoredLabel], openapi_extra=_BODY)
async def image_classification(
    request: Request, name: str, query: Annotated[HuggingFaceParameters, Query()]
) -> Response:
    """The best labels for one picture, in the form of Hugging Face's inference API."""
    exchange = Exchange.of(request)
    exchange.resolve(name, "classify", query.version)
    with exchange.admit() as call:
        upload = Upload(await exchange.all_chunks())
        if upload.head[:64].lstrip().startswith(b"{"):
            upload, query = await _read_json(await upload.joined(), query)
        model = exchange.resolve(name, "classify", query.version)
        head = model.signature.heads[output := model.signature.head_for("classify", query.output)]
        assert isinstance(head, Classify)
        if query.function_to_apply not in (None, head.activation):
            raise BadParameter(f"function_to_apply: the model {name} applies {head.activation}")
        asked = InferRequest((model,), ((head.selection(output, query),),), bits=query.bits)
        indexes, scores = (await exchange.service.pipeline.run(call, asked, upload)).output
    labels = head.labels
    best = [
        {"label": labels[at], "score": score} for at, score in zip(indexes, scores, strict=True)
    ]
    return Reply(to_json(best), (b"x-model-version", model.version.encode()))


async def _read_json(
    body: bytes, query: HuggingFaceParameters
) -> tuple[Upload, HuggingFaceParameters]:
    try:
        asked = HuggingFaceRequest.model_validate(await json_body.parse(body))
    except RequestError as error:
        raise type(error)(f"{error} {_WHAT_TO_SEND}") from None
    except ValidationError as error:
        if error.errors()[0]["loc"][:1] == ("parameters",):
            raise BadParameter(explain(error.errors())) from None
        raise MalformedBody(f"{explain(error.errors())}. {_WHAT_TO_SEND}") from None
    fields = [("version", asked.version), *(asked.parameters or {}).items()]
    return Upload([await json_body.decode_base64(asked.inputs)]), options.merge(query, fields)
