"""The three forms of an upload: the raw body, multipart, and base64 in JSON."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from foveate.api import json_body
from foveate.api.exchange import Exchange
from foveate.errors import (
    BadParameter,
    CorruptImage,
    EmptyBody,
    MalformedBody,
    TooManyFiles,
    UnsupportedMedia,
    explain,
)
from foveate.images import formats

Query = TypeVar("Query", bound=BaseModel)
Fields = Sequence[tuple[str, object]]
"""What a form or a JSON document holds besides pictures."""

_MAX_OTHER_FIELDS = 64
_MAX_FIELD_BYTES = 1024


class File(NamedTuple):
    name: str
    data: bytes


async def read_body(exchange: Exchange) -> bytes:
    return b"".join([chunk async for chunk in exchange.chunks()])


async def read_picture(exchange: Exchange, query: Query) -> tuple[bytes, Query]:
    """The picture, and the query with any options that came beside the picture."""
    content_type = exchange.header(b"content-type")
    if boundary := _boundary(content_type):
        form = await _read_form(exchange, boundary)
        if (count := len(form.files)) > 1:
            raise MalformedBody(f"The form holds {count} files, and this route takes one.")
        return form.files[0].data, _with_options(query, form.fields)
    body = await read_body(exchange)
    if "urlencoded" in content_type and formats.is_mangled(body):
        raise CorruptImage(formats.MANGLED)
    if not body or formats.is_image(body):
        return body, query
    if "json" in content_type.lower() or body[:64].lstrip().startswith(b"{"):
        document = await json_body.parse(body)
        if not isinstance(document, dict) or not isinstance(document.get("image"), str):
            raise MalformedBody('The JSON must look like {"image": "<base64 or data URI>"}.')
        query = _with_options(query, list(document.items()))
        return await json_body.decode_base64(document["image"]), query
    return body, query


async def read_files(exchange: Exchange, query: Query) -> tuple[list[File], Query]:
    if not (boundary := _boundary(exchange.header(b"content-type"))):
        raise UnsupportedMedia("This route takes multipart/form-data, as `curl -F` sends it.")
    form = await _read_form(exchange, boundary)
    return form.files, _with_options(query, form.fields)


def _with_options(query: Query, fields: Fields) -> Query:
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


def _boundary(content_type: str) -> bytes | None:
    if content_type[:10].lower() != "multipart/":
        return None
    return parse_options_header(content_type)[1].get(b"boundary")


async def _read_form(exchange: Exchange, boundary: bytes) -> "_Form":
    form, received = _Form(exchange.service.settings.max_files), 0
    try:
        parser = form.parser(boundary)
        async for chunk in exchange.chunks():
            received += parser.write(chunk)
    except FormParserError as error:
        raise MalformedBody(f"The multipart body is broken: {error}.") from None
    if received and not form.ended:
        raise MalformedBody("The multipart body is cut off: it has no closing boundary.")
    if not form.files:
        raise EmptyBody("The form holds no file. With curl, write -F file=@photo.jpg.")
    return form


class _Form:
    """Gathers a form's files as they stream in, with no temporary file."""

    def __init__(self, max_files: int) -> None:
        self.files: list[File] = []
        self.fields: list[tuple[str, object]] = []
        self.parts = 0
        self.ended = False
        self._max_files = max_files
        self._header = self._name = self._filename = b""
        self._pieces: list[memoryview] = []

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_part_begin": self._on_part_begin,
                "on_header_field": self._on_header_piece,
                "on_header_value": self._on_header_piece,
                "on_header_end": self._on_header_end,
                "on_part_data": self._on_data,
                "on_part_end": self._on_part_end,
                "on_end": self._on_end,
            },
        )

    def _on_part_begin(self) -> None:
        self.parts += 1
        self._name, self._filename, self._pieces = b"", b"", []
        if self.parts > self._max_files + _MAX_OTHER_FIELDS:
            raise MalformedBody(f"The form has more than {self.parts - 1} fields.")

    def _on_header_piece(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        header, self._header = self._header, b""
        if header.lower().startswith(b"content-disposition"):
            options = parse_options_header(header)[1]
            self._name, self._filename = options.get(b"name", b""), options.get(b"filename", b"")
            if self._filename:
                self._check_count()

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        self._pieces.append(memoryview(data)[start:end])

    def _on_part_end(self) -> None:
        data = b"".join(self._pieces)
        if self._filename or formats.is_image(data):
            self._check_count()
            self.files.append(File(self._filename.decode(errors="replace"), data))
        else:
            value = data[:_MAX_FIELD_BYTES].decode("utf-8-sig", "replace").strip()
            self.fields.append((self._name.decode("latin-1"), value))

    def _on_end(self) -> None:
        self.ended = True

    def _check_count(self) -> None:
        if len(self.files) == self._max_files:
            raise TooManyFiles(f"The form holds more than {self._max_files} files (max_files).")
