"""/preview."""

import asyncio
import math
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from foveate.api import schemas, uploads
from foveate.api.exchange import Exchange
from foveate.images import formats
from foveate.images.decode import Decoded, read_rgb_profile
from foveate.images.encode import encode
from foveate.images.geometry import fit_and_pad
from foveate.images.resize import resample, upright

router = APIRouter(tags=["pictures"])
_MAX_SIDE = 768


@router.post(
    "/preview",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {"schema": schemas.BINARY}}}},
    openapi_extra=schemas.ONE_PICTURE,
)
async def preview(request: Request, query: Annotated[schemas.ModelQuery, Query()]) -> Response:
    """The picture as the service reads it: an upright JPEG of at most 768 pixels a side.

    The header `X-Picture-Size` gives the whole picture's size, in the pixels that `box` counts.
    """
    exchange = Exchange.of(request)
    decoder = exchange.service.decoder
    with exchange.admit():
        upload, query = await uploads.read_picture(exchange, query)
        format = formats.identify(data := await upload.joined())
        size = await decoder.size_of(upload, format)
        async with decoder.decoded(data, format, math.prod(size), query.bits) as (picture, _):
            small = await asyncio.to_thread(_small_jpeg, picture, data, format)
    headers = {"X-Picture-Size": "{}x{}".format(*picture.full_size)}
    return Response(small, headers=headers, media_type="image/jpeg")


def _small_jpeg(picture: Decoded, upload: bytes, format: str) -> bytes:
    stored = np.frombuffer(picture.bgr, np.uint8).reshape(picture.height, picture.width, 3)
    fitted = fit_and_pad((picture.width, picture.height), _MAX_SIDE)
    unpadded = fitted._replace(width=fitted.resized_width, height=fitted.resized_height)
    small = upright(resample(stored, unpadded, "bilinear"), picture.orientation)
    return encode(np.ascontiguousarray(small), "jpeg", read_rgb_profile(upload, format))
