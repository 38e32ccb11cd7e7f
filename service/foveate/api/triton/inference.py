"""Health, metadata and inference."""

from typing import Any

from fastapi import APIRouter, Request, Response

from foveate import __version__
from foveate.api import uploads
from foveate.api.exchange import Exchange
from foveate.api.triton import tensors
from foveate.errors import RequestError, UnsupportedMedia
from foveate.serving.pipeline import Answer
from foveate.serving.registry import ServedModel
from foveate.tasks.classify import best_classes

router = APIRouter(prefix="/v2", tags=["open inference protocol"])
_VERSIONED = "/models/{name}/versions/1"
_BODY = {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}}


def _classifier(request: Request, name: str | None) -> ServedModel:
    return Exchange.of(request).service.registry.pick(name, "classify")


@router.get("")
async def server_metadata() -> dict[str, Any]:
    extensions = ["binary_tensor_data", "classification", "model_configuration", "model_repository"]
    return {"name": "foveate", "version": __version__, "extensions": extensions}


@router.get("/health/live")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
async def server_ready(request: Request) -> dict[str, bool]:
    Exchange.of(request).service.registry.pick(None, None)
    return {"ready": True}


@router.get("/models/{name}/ready")
@router.get(f"{_VERSIONED}/ready", include_in_schema=False)
async def model_ready(request: Request, name: str) -> dict[str, Any]:
    return {"name": Exchange.of(request).service.registry.pick(name, None).name, "ready": True}


@router.get("/models/{name}")
@router.get(_VERSIONED, include_in_schema=False)
async def model_metadata(request: Request, name: str) -> dict[str, Any]:
    classes = len(_classifier(request, name).task.labels)
    return {
        "name": name,
        "versions": ["1"],
        "platform": "foveate",
        "inputs": [{"name": "image", "datatype": "BYTES", "shape": [-1]}],
        "outputs": [{"name": "scores", "datatype": "FP32", "shape": [-1, classes]}],
    }


@router.get("/models/{name}/config")
@router.get(f"{_VERSIONED}/config", include_in_schema=False)
async def model_config(request: Request, name: str) -> dict[str, Any]:
    classes = len(_classifier(request, name).task.labels)
    return {
        "name": name,
        "platform": "foveate",
        "max_batch_size": 0,  # Triton's way to say that `dims` is the whole shape
        "input": [{"name": "image", "data_type": "TYPE_STRING", "dims": [-1]}],
        "output": [{"name": "scores", "data_type": "TYPE_FP32", "dims": [-1, classes]}],
    }


@router.post("/models/{name}/infer", openapi_extra=_BODY)
@router.post(f"{_VERSIONED}/infer", include_in_schema=False)
async def infer(request: Request, name: str) -> Response:
    """Encoded pictures in `image` (BYTES, [N]) give `scores` (FP32, [N, classes])."""
    exchange = Exchange.of(request)
    exchange.pick(name, "classify")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise UnsupportedMedia("Compressed requests are not supported.")
    with exchange.admit() as call:
        asked, pictures = tensors.read_request(
            await uploads.read_body(exchange),
            request.headers.get(tensors.HEADER_LENGTH),
            exchange.service.settings.max_files,
        )
        model = exchange.pick(name, "classify")

        def row(answer: Answer) -> Any:
            if not asked.classes:
                return answer.output
            best = best_classes(answer.output, asked.classes)
            return [
                f"{answer.output[index]:f}:{index}:{model.task.labels[index]}" for index in best
            ]

        rows = await exchange.service.pipeline.run_many(call, model, pictures, row)
    for index, each in enumerate(rows):
        if isinstance(each, RequestError):  # a tensor has no place for one picture's error
            raise type(each)(f"image[{index}]: {each}")
    return tensors.write_response(model.name, asked, rows)
