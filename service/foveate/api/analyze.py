"""/analyze: several models on several boxes of one upload."""

import itertools
from functools import partial
from json.encoder import encode_basestring_ascii as quoted
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from foveate.api import rows, schemas, uploads
from foveate.api.exchange import Exchange, Reply, server_timing
from foveate.api.schemas import AnalyzeQuery
from foveate.errors import TooManyViews, WrongTask
from foveate.images.geometry import Box
from foveate.serving.inference import InferRequest, InferResult

router = APIRouter(tags=["pictures"])


@router.post("/analyze", response_model=schemas.Analysis, openapi_extra=schemas.ONE_PICTURE)
async def analyze(request: Request, query: Annotated[AnalyzeQuery, Query()]) -> Response:
    """Every output of each model for each box, from one decode: by model, then box, then output."""
    exchange = Exchange.of(request)
    early = _request(exchange, query) if query.model else None  # a refusal need not wait
    if early:
        _check_wait(exchange, early)
    with exchange.admit() as call:
        upload, merged = await uploads.read_picture(exchange, query)
        asked = early if early and merged is query else _request(exchange, merged)
        if "box" in merged.model_fields_set and not merged.box:  # a detector found nothing
            return Reply(b'{"results":[]}')
        _check_wait(exchange, asked)
        result = await exchange.service.pipeline.run(call, asked, upload)
    return Reply(f"{{{_results(asked, result)}}}".encode(), server_timing(result))


@router.post(
    "/analyze/batch", response_model=schemas.BatchAnalysis, openapi_extra=schemas.MANY_PICTURES
)
async def analyze_batch(request: Request, query: Annotated[AnalyzeQuery, Query()]) -> Response:
    """The same for each file, in order. A bad file fails alone."""
    exchange = Exchange.of(request)
    with exchange.admit() as call:
        files, query = await uploads.read_files(exchange, query)
        asked = _request(exchange, query, len(files))
        _check_wait(exchange, asked)
        replies = await exchange.service.pipeline.run_many(
            call, [(asked, file.data) for file in files], partial(_results, asked)
        )
    return Reply(f"{{{rows.file_results(files, replies)}}}".encode())


def _request(exchange: Exchange, query: AnalyzeQuery, pictures: int = 1) -> InferRequest:
    service, views = exchange.service, pictures * (len(query.model) or 1) * (len(query.box) or 1)
    if views > (limit := service.settings.max_views):
        raise TooManyViews(
            f"Pictures times models times boxes make {views} views, and a request may have "
            f"{limit} (max_views)."
        )
    models = service.registry.resolve_together(exchange.record.resolved, query.model)
    selections = []
    for model in models:
        if model.signature.is_style:
            raise WrongTask(f"The model {model.name} is for /{model.signature.tasks[0]}.")
        heads = model.signature.rows.items()
        selections.append(tuple(head.selection(name, query) for name, head in heads))
    return InferRequest(
        tuple(models), tuple(selections), tuple(map(Box.parse, query.box)), query.bits
    )


def _check_wait(exchange: Exchange, asked: InferRequest) -> None:
    for model in asked.models:
        exchange.service.admission.check_wait(model, len(asked.boxes) or 1)


def _results(asked: InferRequest, result: InferResult) -> str:
    """Writes one picture's results as a member of a JSON object."""
    boxes = [str(list(box)) for box in result.boxes] or ["null"]
    views, items = itertools.product(asked.models, boxes), []
    for (model, box), outputs in zip(views, result.outputs, strict=True):
        start = f'{{"model":{quoted(model.name)},"version":"{model.version}"'
        for (name, head), output in zip(model.signature.rows.items(), outputs, strict=True):
            items.append(f'{start},"output":{quoted(name)},"box":{box},{head.to_json(output)}}}')
    return f'"results":[{",".join(items)}]'
