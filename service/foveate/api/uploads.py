"""The three forms of an upload: the raw body, multipart, and base64 in JSON."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from foveate.api import forms, json_body
from foveate.api.exchange import Exchange
from foveate.errors import (
    BadParameter,
    CorruptImage,
    MalformedBody,
    UnsupportedMedia,
    explain,
)
from foveate.images import formats

Query = TypeVar("Query", bound=BaseModel)
Fields = Sequence[tuple[str, object]]
"""What a form or a JSON document holds besides pictures."""

_SHORT_FORM_BYTES, _LONG_BODY_BYTES = 512 * 1024, 16 * 2**20


async def read_body(exchange: Exchange) -> bytes:
    chunks = [chunk async for chunk in exchange.chunks()]
    if exchange.call.size > _LONG_BODY_BYTES:
        return await asyncio.to_thread(b"".join, chunks)  # which lets go of the GIL
    return b"".join(chunks)


async def read_picture(exchange: Exchange, query: Query) -> tuple[bytes, Query]:
    """The picture, and the query with any options that came beside the picture."""
    content_type = exchange.header(b"content-type")
    if boundary := forms.boundary_of(content_type):
        chunks = exchange.chunks()
        if 0 < exchange.size <= _SHORT_FORM_BYTES and b"content-encoding" not in exchange.headers:
            body = await read_body(exchange)
            if picture := forms.only_file(body, boundary):
                return picture, query
            chunks = _again(body)
        form = await forms.read_form(chunks, boundary, exchange.service.settings.max_files)
        if (count := len(form.files)) > 1:
            raise MalformedBody(f"The form holds {count} files, and this route takes one.")
        return form.files[0].data, with_options(query, form.fields)
    body = await read_body(exchange)
    if "urlencoded" in content_type and formats.is_mangled(body):
        raise CorruptImage(formats.MANGLED)
    if not body or formats.is_image(body):
        return body, query
    if "json" in content_type.lower() or body[:64].lstrip().startswith(b"{"):
        document = await json_body.parse(body)
        if not isinstance(document, dict) or not isinstance(document.get("image"), str):
            raise MalformedBody('The JSON must look like {"image": "<base64 or data URI>"}.')
        query = with_options(query, list(document.items()))
        return await json_body.decode_base64(document["image"]), query
    return body, query


async def read_files(exchange: Exchange, query: Query) -> tuple[list[forms.File], Query]:
    if not (boundary := forms.boundary_of(exchange.header(b"content-type"))):
        raise UnsupportedMedia("This route takes multipart/form-data, as `curl -F` sends it.")
    form = await forms.read_form(exchange.chunks(), boundary, exchange.service.settings.max_files)
    return form.files, with_options(query, form.fields)


async def _again(body: bytes) -> AsyncIterator[bytes]:
    yield body


def with_options(query: Query, fields: Fields) -> Query:
    """A blank field says nothing, as when a form's box is left empty."""
    kind = type(query)
    for name, value in fields:
        if name not in kind.model_fields or value in (None, ""):
            continue
        if isinstance(value, int) and kind.model_fields[name].annotation is str:
            value = str(value)  # {"version": 2}
        stated = query.model_dump(exclude_unset=True)
        try:
            merged = kind.model_validate(stated | {name: value})
        except ValidationError as error:
            raise BadParameter(explain(error.errors())) from None
        if stated.get(name) not in (None, "", getattr(merged, name)):
            raise BadParameter(f"{name}: the request gives two different values. Send only one.")
        query = merged
    return query
