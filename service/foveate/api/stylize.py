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
from foveate.images.records import Pixels
from foveate.images.upload import Upload
from foveate.serving.inference import InferRequest
from foveate.tasks.base import Selection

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
        model = exchange.resolve(query.model, "stylize", query.version)
        selections = (tuple(map(Selection, model.signature.heads)),)
        max_side = query.max_side or limit
        asked = InferRequest((model,), selections, (), query.bits, max_side, query.format == "jpeg")
        result = await exchange.service.pipeline.run(call, asked, upload)
        start = time.monotonic()
        picture = await asyncio.to_thread(_encode_like, upload, result.output, query.format)
    stages = server_timing(result)[1].decode()
    timing = f"{stages}, encode;dur={(time.monotonic() - start) * 1000:.3f}"
    headers = {
        "server-timing": timing,
        "x-model": quote(model.name),
        "x-model-version": model.version,
    }
    return Response(picture, headers=headers, media_type=f"image/{query.format}")


def _encode_like(upload: Upload, picture: Pixels | bytes, format: OutputFormat) -> bytes:
    """Gives the reply the upload's colour profile. Bytes are a JPEG that the worker has made."""
    profile = read_rgb_profile(upload.whole(), formats.identify(upload.head))
    if isinstance(picture, bytes):
        return with_profile(picture, profile)
    return encode(picture, format, profile)
