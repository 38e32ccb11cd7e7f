"""/stylize."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from foveate.api import schemas, uploads
from foveate.api.admission import Visit
from foveate.api.context import Context
from foveate.api.pipeline import StyleOrder
from foveate.errors import BadParameter
from foveate.images import formats
from foveate.images.decode import read_rgb_profile
from foveate.images.encode import OutputFormat, encode, with_profile
from foveate.images.records import Pixels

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
    context = Context.of(request)
    limit = context.settings.max_side
    if query.max_side and query.max_side > limit:
        raise BadParameter(f"max_side: this service allows at most {limit}")
    served = context.directory.pick(query.model, "stylize")
    order = StyleOrder(query.max_side or limit, as_jpeg=query.format == "jpeg")
    async with Visit(context.admission, request, served) as visit:
        data = await uploads.read_picture(visit)
        answer = await context.pipeline.run(visit, data, order)
        start = time.monotonic()
        picture = await asyncio.to_thread(_encode_like, data, answer.output, query.format)
    timing = f"{answer.server_timing}, encode;dur={(time.monotonic() - start) * 1000:.3f}"
    return Response(picture, headers={"server-timing": timing}, media_type=f"image/{query.format}")


def _encode_like(upload: bytes, styled: Pixels, format: OutputFormat) -> bytes:
    profile = read_rgb_profile(upload, formats.identify(upload))
    if styled.ndim == 1:
        return with_profile(styled.tobytes(), profile)
    return encode(styled, format, profile)
