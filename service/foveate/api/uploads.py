"""The three forms of an upload: the raw body, multipart, and base64 in JSON."""

from collections.abc import AsyncIterator

from foveate.api import forms, json_body, options
from foveate.api.exchange import Exchange
from foveate.api.options import Query
from foveate.errors import CorruptImage, MalformedBody, UnsupportedMedia
from foveate.images import formats
from foveate.images.upload import Upload

_SHORT_FORM_BYTES = 4 * 2**20  # a longer one is parsed as it comes, in steps that hold nobody up


async def read_body(exchange: Exchange) -> bytes:
    return await Upload(await exchange.all_chunks()).joined()


async def read_picture(exchange: Exchange, query: Query) -> tuple[Upload, Query]:
    """Returns the picture, and the query with any options that came beside the picture."""
    content_type = exchange.header(b"content-type")
    if boundary := forms.boundary_of(content_type):
        files, query = await _read_form(exchange, boundary, query)
        if len(files) > 1:
            raise MalformedBody(f"The form holds {len(files)} files, and this route takes one.")
        return Upload([files[0].data]), query
    body = Upload(await exchange.all_chunks())
    if "urlencoded" in content_type and formats.is_mangled(body.head):
        raise CorruptImage(formats.MANGLED)
    if not body.size or formats.is_image(body.head):
        return body, query
    if "json" in content_type.lower() or body.head[:64].lstrip().startswith(b"{"):
        document = await json_body.parse(await body.joined())
        if not isinstance(document, dict) or not isinstance(document.get("image"), str):
            raise MalformedBody('The JSON must look like {"image": "<base64 or data URI>"}.')
        image = document.pop("image")
        query = options.merge(query, document.items())
        return Upload([await json_body.decode_base64(image)]), query
    return body, query


async def read_files(exchange: Exchange, query: Query) -> tuple[list[forms.File], Query]:
    if not (boundary := forms.boundary_of(exchange.header(b"content-type"))):
        raise UnsupportedMedia("This route takes multipart/form-data, as `curl -F` sends it.")
    return await _read_form(exchange, boundary, query)


async def _read_form(
    exchange: Exchange, boundary: bytes, query: Query
) -> tuple[list[forms.File], Query]:
    chunks, max_files = exchange.chunks(), exchange.service.settings.max_files
    if 0 < exchange.size <= _SHORT_FORM_BYTES and b"content-encoding" not in exchange.headers:
        body = await read_body(exchange)
        if files := forms.plain_files(body, boundary, max_files):
            return files, query
        chunks = _again(body)
    form = await forms.read_form(chunks, boundary, max_files)
    return form.files, options.merge(query, form.fields)


async def _again(body: bytes) -> AsyncIterator[bytes]:
    yield body
