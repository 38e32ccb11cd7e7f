"""/classify and /embed: each task that gives a row of numbers has a route, and one for batches."""

from json.encoder import encode_basestring_ascii as quoted
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from foveate.api import forms, schemas, uploads
from foveate.api.exchange import Exchange, Reply, server_timing
from foveate.api.problems import Problem
from foveate.api.schemas import RowQuery
from foveate.errors import RequestError
from foveate.images.geometry import Box
from foveate.lifecycle.leases import ServedModel
from foveate.serving.inference import InferRequest
from foveate.tasks import TASKS
from foveate.tasks.base import RowTask

router = APIRouter(tags=["pictures"])


async def answer_one(exchange: Exchange, task: str, query: RowQuery) -> Response:
    exchange.expect(query, task)
    with exchange.admit() as call:
        upload, query = await uploads.read_picture(exchange, query)
        request, head = _request(exchange, task, query)
        result = await exchange.service.pipeline.run(call, request, upload)
    return _reply(request.models[0], head.to_json(result.output), server_timing(result))


async def answer_many(exchange: Exchange, task: str, query: RowQuery) -> Response:
    exchange.expect(query, task)
    with exchange.admit() as call:
        files, query = await uploads.read_files(exchange, query)
        request, head = _request(exchange, task, query)
        replies = await exchange.service.pipeline.run_many(
            call, [(request, file.data) for file in files], lambda each: head.to_json(each.output)
        )
    return _reply(request.models[0], file_results(files, replies))


def _request(exchange: Exchange, task: str, query: RowQuery) -> tuple[InferRequest, RowTask]:
    """Gives what to ask of the worker, and the head that will answer."""
    model = exchange.resolve(query.model, task, query.version)
    head = model.signature.rows[name := model.signature.head_for(task, query.output)]
    selections, boxes = (head.selection(name, query),), (Box.parse(query.box),) if query.box else ()
    return InferRequest((model,), (selections,), boxes, query.bits), head


def _reply(model: ServedModel, members: str, *headers: tuple[bytes, bytes]) -> Response:
    body = f'{{"model":{quoted(model.name)},"version":"{model.version}",{members}}}'
    return Reply(body.encode(), *headers, (b"x-model-digest", model.key.digest.encode()))


def file_results(files: list[forms.File], replies: list[str | RequestError]) -> str:
    """Writes each file's reply or refusal, in a list that is a member of a JSON object."""
    return f'"results":[{",".join(map(_file_result, files, replies))}]'


def _file_result(file: forms.File, reply: str | RequestError) -> str:
    member = reply if isinstance(reply, str) else f'"error":{Problem.of(reply).model_dump_json()}'
    return f'{{"filename":{quoted(file.name)},{member}}}'


def _add_routes(task: type[RowTask]) -> None:
    path = f"/{task.name}"
    asked: Any = schemas.query_of(task)
    one, many = schemas.replies_of(task)

    @router.post(
        path,
        name=task.name,
        description=f"{task.summary} for one picture. Stage times are in `Server-Timing`.",
        response_model=one,
        openapi_extra=schemas.ONE_PICTURE,
    )
    async def _one(request: Request, query: Annotated[asked, Query()]) -> Response:
        return await answer_one(Exchange.of(request), task.name, query)

    @router.post(
        f"{path}/batch",
        name=f"{task.name}_batch",
        description=f"{task.summary} for each file, in order. A bad file fails alone.",
        response_model=many,
        openapi_extra=schemas.MANY_PICTURES,
    )
    async def _many(request: Request, query: Annotated[asked, Query()]) -> Response:
        return await answer_many(Exchange.of(request), task.name, query)


for each in TASKS.values():
    if issubclass(each, RowTask):
        _add_routes(each)
