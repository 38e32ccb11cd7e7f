"""The model repository extension: index, load and unload."""

import asyncio
from typing import TypeVar

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect

from foveate.api import openapi
from foveate.api.exchange import Exchange
from foveate.api.options import Strict
from foveate.api.triton import protocol
from foveate.errors import BadParameter, ClientLeft, MalformedBody, StalledUpload, explain

router = APIRouter(prefix="/v2/repository", tags=["open inference protocol"])
_MAX_OPTIONS_BYTES = 4096

Options = TypeVar("Options", bound=Strict)


class IndexRequest(Strict):
    ready: bool = Field(False, description="Lists only what is ready.")


class IndexEntry(BaseModel):
    name: str
    version: str
    state: str = Field(description="READY, LOADING or UNAVAILABLE.")
    reason: str


class _Change(Strict):
    parameters: dict[str, object] = Field({})


@router.post(
    "/index",
    response_model=list[IndexEntry],
    openapi_extra=openapi.takes(IndexRequest, required=False),
)
async def index(request: Request) -> list[dict[str, str]]:
    """Every model in the models folder, loaded or not."""
    options = await _read_options(request, IndexRequest)
    return Exchange.of(request).service.control.index(options.ready)


@router.post("/models/{name}/load")
async def load(request: Request, name: str) -> dict[str, str]:
    """Loads a model from the models folder, or loads it again."""
    options = await _read_options(request, _Change)
    await protocol.load(Exchange.of(request).service, name, bool(options.parameters))
    return {"name": name}


@router.post("/models/{name}/unload")
async def unload(request: Request, name: str) -> dict[str, str]:
    """Stops serving a model. Requests that have begun still finish."""
    options = await _read_options(request, _Change)
    await protocol.unload(Exchange.of(request).service, name, options.parameters)
    return {"name": name}


async def _read_options(request: Request, kind: type[Options]) -> Options:
    """Reads a small body outside the budgets, so that a full service can still be rolled back."""
    body, seconds = b"", Exchange.of(request).service.settings.request_timeout
    try:
        async with asyncio.timeout(seconds):
            async for chunk in request.stream():
                if len(body := body + chunk) > _MAX_OPTIONS_BYTES:
                    raise BadParameter(f"The options are longer than {_MAX_OPTIONS_BYTES} bytes.")
        return kind.model_validate_json(body or b"{}")
    except TimeoutError:
        raise StalledUpload(f"The options did not come within {seconds:g} s.") from None
    except ClientDisconnect:
        raise ClientLeft("The client left during the upload.") from None
    except ValidationError as error:
        raise MalformedBody(explain(error.errors())) from None
