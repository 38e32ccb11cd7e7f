"""The model repository extension: index, load and unload."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, ValidationError

from foveate.api.exchange import Exchange
from foveate.errors import BadParameter, MalformedBody, explain

router = APIRouter(prefix="/v2/repository", tags=["open inference protocol"])
_MAX_OPTIONS_BYTES = 4096


class _Options(BaseModel):
    ready: bool = False
    parameters: dict[str, object] = {}


@router.post("/index")
async def index(request: Request) -> list[dict[str, str]]:
    """Every model in the models folder, loaded or not."""
    return Exchange.of(request).service.control.index((await _read_options(request)).ready)


@router.post("/models/{name}/load")
async def load(request: Request, name: str) -> dict[str, str]:
    """Loads a model from the models folder, or loads it again."""
    control = Exchange.of(request).service.control
    control.check_allowed(name)
    if (await _read_options(request)).parameters:
        raise BadParameter("A load takes only a name in the models folder: no config or files.")
    await control.load(name)
    return {"name": name}


@router.post("/models/{name}/unload")
async def unload(request: Request, name: str) -> dict[str, str]:
    """Stops serving a model. Requests that have begun still finish."""
    await Exchange.of(request).service.control.unload(name)
    return {"name": name}


async def _read_options(request: Request) -> _Options:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_OPTIONS_BYTES:
            raise BadParameter(f"The options are longer than {_MAX_OPTIONS_BYTES} bytes.")
    try:
        return _Options.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise MalformedBody(explain(error.errors())) from None
