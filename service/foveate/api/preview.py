"""/preview."""

import asyncio
import math

import numpy as np
from fastapi import APIRouter, Request, Response

from foveate.api import schemas, uploads
from foveate.api.exchange import Exchange
from foveate.images import formats
from foveate.images.decode import Decoded, read_rgb_profile, read_size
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
async def preview(request: Request) -> Response:
    """The picture as the service reads it: an upright JPEG of at most 768 pixels a side."""
    exchange = Exchange.of(request)
    decoder = exchange.service.decoder
    with exchange.admit():
        data, _ = await uploads.read_picture(exchange, schemas.ModelQuery())
        format = formats.identify(data)
        size = await asyncio.to_thread(read_size, data, format)
        decoder.check_size(size)
        async with decoder.decoded(data, format, math.prod(size)) as (picture, _ns):
            small = await asyncio.to_thread(_small_jpeg, picture, data, format)
    return Response(small, media_type="image/jpeg")


def _small_jpeg(picture: Decoded, upload: bytes, format: str) -> bytes:
    stored = np.frombuffer(picture.bgr, np.uint8).reshape(picture.height, picture.width, 3)
    fitted = fit_and_pad((picture.width, picture.height), _MAX_SIDE)
    unpadded = fitted._replace(width=fitted.resized_width, height=fitted.resized_height)
    small = upright(resample(stored, unpadded, "bilinear"), picture.orientation)
    return encode(np.ascontiguousarray(small), "jpeg", read_rgb_profile(upload, format))
