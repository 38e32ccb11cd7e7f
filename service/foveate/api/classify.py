"""/classify and /classify/batch."""

import functools
import json
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import ValidationError
from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Receive, Scope, Send

from foveate.api import schemas, uploads
from foveate.api.admission import Visit
from foveate.api.context import Context
from foveate.api.directory import Served
from foveate.api.problems import Problem
from foveate.api.schemas import ClassifyQuery
from foveate.errors import BadParameter, RequestError, explain

router = APIRouter(tags=["pictures"])


@router.post("/classify", response_model=schemas.Classification, openapi_extra=schemas.ONE_PICTURE)
async def classify(request: Request, query: Annotated[ClassifyQuery, Query()]) -> Response:
    """The best labels for one picture. Stage times are in the `Server-Timing` header."""
    context = Context.of(request)
    served = context.directory.pick(query.model, "classify")
    async with Visit(context.admission, request, served) as visit:
        answer = await context.pipeline.run(visit, await uploads.read_picture(visit))
    predictions = _predictions(served, answer.output, query.top_k)
    return Response(
        f'{{"model":{json.dumps(served.name)},{predictions}}}',
        headers={"server-timing": answer.server_timing},
        media_type="application/json",
    )


@router.post(
    "/classify/batch",
    response_model=schemas.BatchClassification,
    openapi_extra=schemas.MANY_PICTURES,
)
async def classify_batch(request: Request, query: Annotated[ClassifyQuery, Query()]) -> Response:
    """The best labels for each file, in order. A bad file fails alone."""
    context = Context.of(request)
    served = context.directory.pick(query.model, "classify")
    async with Visit(context.admission, request, served) as visit:
        files = await uploads.read_files(visit)
        replies = await context.pipeline.run_many(
            visit,
            [file.data for file in files],
            lambda answer: _predictions(served, answer.output, query.top_k),
        )
    results = ",".join(map(_file_result, files, replies))
    return Response(
        f'{{"model":{json.dumps(served.name)},"results":[{results}]}}',
        media_type="application/json",
    )


def best_classes(scores: np.ndarray, count: int) -> list[int]:
    count = min(count, len(scores))
    return sorted(scores.argpartition(-count)[-count:].tolist(), key=scores.item, reverse=True)


def _predictions(served: Served, scores: np.ndarray, top_k: int) -> str:
    starts = served.prediction_starts
    items = [f"{starts[index]}{scores.item(index):.6g}}}" for index in best_classes(scores, top_k)]
    return f'"predictions":[{",".join(items)}]'


def _file_result(file: uploads.File, reply: str | RequestError) -> str:
    member = reply if isinstance(reply, str) else f'"error":{Problem.of(reply).model_dump_json()}'
    return f'{{"filename":{json.dumps(file.name)},{member}}}'


class Shortcut:
    """Calls `classify` directly. FastAPI's routing and injection would nearly double its cost."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/classify" or scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        scope["route"] = router.routes[0]
        response = await classify(Request(scope, receive), _parse_query(scope["query_string"]))
        return await response(scope, receive, send)


@functools.lru_cache(maxsize=64)
def _parse_query(query_string: bytes) -> ClassifyQuery:
    try:
        return ClassifyQuery.model_validate(dict(QueryParams(query_string)))
    except ValidationError as error:
        raise BadParameter(explain(error.errors())) from None
