"""Health, metadata and inference over REST."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from foveate.api import openapi, options, uploads
from foveate.api.exchange import Exchange
from foveate.api.schemas import BoxQuery
from foveate.api.triton import protocol, tensors

router = APIRouter(prefix="/v2", tags=["open inference protocol"])
_VERSIONED = "/models/{name}/versions/{version}"
_HEADER_LENGTH = tensors.HEADER_LENGTH.encode()
_BODY = openapi.takes(tensors.InferRequest)


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ModelReadiness(BaseModel):
    name: str
    ready: bool


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class TensorConfig(BaseModel):
    name: str
    data_type: str
    dims: list[int]


class ModelConfig(BaseModel):
    name: str
    platform: str
    max_batch_size: int
    input: list[TensorConfig]
    output: list[TensorConfig]


@router.get("", response_model=ServerMetadata)
async def server_metadata() -> dict[str, Any]:
    return protocol.SERVER_METADATA


@router.head("/health/live", include_in_schema=False)
@router.get("/health/live")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.head("/health/ready", include_in_schema=False)
@router.get("/health/ready")
async def server_ready(request: Request) -> dict[str, bool]:
    Exchange.of(request).service.registry.check_ready()
    return {"ready": True}


@router.head(f"{_VERSIONED}/ready", include_in_schema=False)
@router.head("/models/{name}/ready", include_in_schema=False)
@router.get(f"{_VERSIONED}/ready", name="version_ready")
@router.get("/models/{name}/ready")
async def model_ready(request: Request, name: str, version: str = "") -> ModelReadiness:
    model = Exchange.of(request).service.registry.find(name, None, version)
    return ModelReadiness(name=model.name, ready=True)


@router.get(_VERSIONED, response_model=ModelMetadata, name="version_metadata")
@router.get("/models/{name}", response_model=ModelMetadata)
async def model_metadata(request: Request, name: str, version: str = "") -> dict[str, Any]:
    return protocol.model_metadata(Exchange.of(request).service, name, version)


@router.get(f"{_VERSIONED}/config", response_model=ModelConfig, name="version_config")
@router.get("/models/{name}/config", response_model=ModelConfig)
async def model_config(request: Request, name: str, version: str = "") -> dict[str, Any]:
    return protocol.model_config(Exchange.of(request).service, name, version)


_INFER: dict[str, Any] = {"response_model": tensors.InferResponse, "openapi_extra": _BODY}


@router.post("/models/{name}/infer", **_INFER)
async def infer(
    request: Request, name: str, query: Annotated[protocol.InferQuery, Query()]
) -> Response:
    """Files (BYTES, [N]) or pixels (UINT8, [N, H, W, 3]) give each output (FP32, [N, width]).

    A second input, `boxes`, may hold [M, 4] edges.
    """
    return await _infer(Exchange.of(request), name, query)


@router.post(f"{_VERSIONED}/infer", **_INFER)
async def version_infer(
    request: Request, name: str, version: str, query: Annotated[BoxQuery, Query()]
) -> Response:
    """The same for one version."""
    chosen = protocol.InferQuery(version=version, bits=query.bits, box=query.box)
    return await _infer(Exchange.of(request), name, chosen)


async def _infer(exchange: Exchange, name: str, in_url: protocol.InferQuery) -> Response:
    service, record = exchange.service, exchange.record
    model = protocol.resolve(service, record, name, in_url.version)
    service.admission.check_wait(model)
    with exchange.admit() as call:
        body, length = await uploads.read_body(exchange), exchange.header(_HEADER_LENGTH) or None
        request, inputs = await tensors.read_request(body, length, service.settings)
        if (query := options.merge(in_url, request.options(name))) is not in_url:
            model = protocol.resolve(service, record, name, query.version)
        outputs = await protocol.infer(service, call, model, inputs, request.wanted(model), query)
    return tensors.write_response(model, request.id, outputs)
