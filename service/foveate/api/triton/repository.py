"""The model repository extension: index, load and unload."""

import asyncio
from collections.abc import Callable

from fastapi import APIRouter, Request
from pydantic import BaseModel, ValidationError

from foveate.api.context import Context
from foveate.channel.messages import ModelStatus
from foveate.errors import (
    BadParameter,
    Forbidden,
    MalformedBody,
    NotReady,
    RequestError,
    UnknownModel,
    explain,
)
from foveate.repository.store import Store

router = APIRouter(prefix="/v2/repository", tags=["open inference protocol"])
_STATES = {"ready": "READY", "loading": "LOADING", "failed": "UNAVAILABLE"}
_POLL_SECONDS = 0.05
_MAX_OPTIONS_BYTES = 4096


class LoadFailed(RequestError):
    code = "load_failed"


class _Options(BaseModel):
    ready: bool = False
    parameters: dict[str, object] = {}


@router.post("/index")
async def index(request: Request) -> list[dict[str, str]]:
    """Every model in the models folder, loaded or not."""
    context, options = Context.of(request), await _read_options(request)
    statuses = context.directory.statuses
    entries = []
    for name in sorted({*Store(context.settings.models).names(), *statuses}):
        status = statuses.get(name) or ModelStatus(name=name, state="failed", detail="unloaded")
        if status.state == "ready" or not options.ready:
            state, reason = _STATES[status.state], status.detail or ""
            entries.append({"name": name, "version": "1", "state": state, "reason": reason})
    return entries


@router.post("/models/{name}/load")
async def load(request: Request, name: str) -> dict[str, str]:
    """Loads a model from the models folder, or loads it again."""
    context = _controller(request, name)
    if (await _read_options(request)).parameters:
        raise BadParameter("A load takes only a name in the models folder: no config or files.")
    token = context.rendezvous.want(name)
    loaded = await _settled(context, name, lambda status: status and status.request == token)
    if cause := next((status.detail for status in loaded if status and status.detail), None):
        raise LoadFailed(f"The model {name} failed to load: {cause}")
    return {"name": name}


@router.post("/models/{name}/unload")
async def unload(request: Request, name: str) -> dict[str, str]:
    """Stops serving a model. Requests that have begun still finish."""
    context = _controller(request, name)
    context.rendezvous.unwant(name)
    await _settled(context, name, lambda status: status is None)
    return {"name": name}


def _controller(request: Request, name: str) -> Context:
    context = Context.of(request)
    if not context.settings.model_control:
        raise Forbidden("Loading and unloading are off. Start the service with --model-control.")
    known = sorted({*Store(context.settings.models).names(), *context.directory.statuses})
    if name not in known:
        raise UnknownModel(f"There is no model {name[:100]!r}. The models are: {', '.join(known)}.")
    return context


async def _settled(
    context: Context, name: str, done: Callable[[ModelStatus | None], object]
) -> list[ModelStatus | None]:
    """The model's status on each worker, once `done` holds for them all."""
    for _ in range(int(context.settings.request_timeout / _POLL_SECONDS)):
        workers = [link.status for link in context.directory.links]
        statuses = [worker.models.get(name) for worker in workers if worker]
        if all(workers) and all(map(done, statuses)):
            return statuses
        await asyncio.sleep(_POLL_SECONDS)
    raise NotReady(f"The change to {name} is still under way. The index will show when it is done.")


async def _read_options(request: Request) -> _Options:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_OPTIONS_BYTES:
            raise BadParameter(f"The options are longer than {_MAX_OPTIONS_BYTES} bytes.")
    try:
        return _Options.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise MalformedBody(explain(error.errors())) from None
