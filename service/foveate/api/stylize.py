"""/stylize."""

import asyncio
import time
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response

from foveate.api import schemas, uploads
from foveate.api.exchange import Exchange, server_timing
from foveate.errors import BadParameter
from foveate.images import formats
from foveate.images.decode import read_rgb_profile
from foveate.images.encode import OutputFormat, encode, with_profile
from foveate.serving.inference import InferRequest, InferResult

router = APIRouter(tags=["pictures"])
_PICTURE = {f"image/{kind}": {"schema": schemas.BINARY} for kind in ("jpeg", "png", "webp")}


@router.post(
    "/stylize",
    response_class=Response,
    responses={200: {"content": _PICTURE}},
    openapi_extra=schemas.ONE_PICTURE,
)
async def stylize(request: Request, query: Annotated[schemas.StylizeQuery, Query()]) -> Response:
    """The picture in a style: upright, and at its own size unless that exceeds `max_side`."""
    exchange = Exchange.of(request)
    exchange.expect(query, "stylize")
    with exchange.admit() as call:
        upload, query = await uploads.read_picture(exchange, query)
        limit = exchange.service.settings.max_side
        if query.max_side and query.max_side > limit:
            raise BadParameter(f"max_side: this service allows at most {limit}")
        model = exchange.pick(query.model, "stylize", query.version)
        order = InferRequest(
            (model,), (), query.bits, query.max_side or limit, query.format == "jpeg"
        )
        answer = await exchange.service.pipeline.run(call, order, upload)
        start = time.monotonic()
        picture = await asyncio.to_thread(_encode_like, await upload.whole(), answer, query.format)
    stages = server_timing(answer)[1].decode()
    timing = f"{stages}, encode;dur={(time.monotonic() - start) * 1000:.3f}"
    headers = {
        "server-timing": timing,
        "x-model": quote(model.name),
        "x-model-version": model.version,
    }
    return Response(picture, headers=headers, media_type=f"image/{query.format}")


def _encode_like(upload: bytes, answer: InferResult, format: OutputFormat) -> bytes:
    profile = read_rgb_profile(upload, formats.identify(upload))
    if answer.is_jpeg:
        return with_profile(answer.output.tobytes(), profile)
    return encode(answer.output, format, profile)
