"""Uploads in multipart/form-data."""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from foveate.api.options import nearest
from foveate.api.schemas import AnalyzeQuery, RowQuery, StylizeQuery
from foveate.errors import EmptyBody, MalformedBody, TooManyFiles
from foveate.images import formats

_MAX_OTHER_FIELDS = 64
_MAX_FIELD_BYTES = 1024
_OPTIONS = {*AnalyzeQuery.model_fields, *RowQuery.model_fields, *StylizeQuery.model_fields}
_STEP_BYTES = 64 * 1024
_BOUNDARY = re.compile(r"multipart/form-data; ?boundary=([\w.+-]{1,70})", re.ASCII)
_FILE_HEAD = re.compile(
    rb'\r\nContent-Disposition: form-data; name="[\w.-]*"; filename="([^"\\\r\n]{1,255})"\r\n'
    rb"(?:Content-(?:Type|Length): [\w/+.-]{1,99}\r\n){0,2}\r\n"
)
# RFC 8187's form of a name with accents. .NET sends it beside a `filename` that is garbled.
_ENCODED_NAME = re.compile(rb";\s*filename\*=utf-8'[\w-]*'([^;\s]+)", re.IGNORECASE)


class File(NamedTuple):
    name: str
    data: bytes


def boundary_of(content_type: str) -> bytes | None:
    if content_type[:10].lower() != "multipart/":
        return None
    if plain := _BOUNDARY.fullmatch(content_type):
        return plain[1].encode()
    return parse_options_header(content_type)[1].get(b"boundary")


def plain_files(body: bytes, boundary: bytes, max_files: int) -> list[File] | None:
    """Returns the pictures of a form that holds nothing else, as most clients write one.

    Any other form is left to `read_form`, which costs nearly as much as all the rest of a request.
    """
    delimiter = b"\r\n--" + boundary
    if not body.startswith(delimiter[2:]):
        return None
    files: list[File] = []
    position = len(delimiter) - 2
    while len(files) < max_files and (head := _FILE_HEAD.match(body, position)):
        end = body.find(delimiter, head.end())
        if end < 0 or not formats.is_image(data := body[head.end() : end]):
            return None
        files.append(File(head[1].decode(errors="replace"), data))
        position = end + len(delimiter)
    return files if files and position == len(body) - 4 and body.endswith(b"--\r\n") else None


async def read_form(chunks: AsyncIterator[bytes], boundary: bytes, max_files: int) -> "Form":
    form, received = Form(max_files), 0
    try:
        parser = form.parser(boundary)
        async for chunk in chunks:
            for start in range(0, len(chunk), _STEP_BYTES):
                parts = form.parts
                received += parser.write(chunk[start : start + _STEP_BYTES])
                if form.parts > parts + 1:  # the headers of many parts are slow to parse
                    await asyncio.sleep(0)
    except FormParserError as error:
        raise MalformedBody(f"The multipart body is broken: {error}.") from None
    if received and not form.ended:
        raise MalformedBody("The multipart body is cut off: it has no closing boundary.")
    if not form.files:
        raise EmptyBody("The form holds no file. With curl, write -F file=@photo.jpg.")
    return form


class Form:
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
            if encoded := _ENCODED_NAME.search(header):
                self._filename = unquote_to_bytes(encoded[1])
            if self._filename and self._name.decode("latin-1") not in _OPTIONS:
                self._check_count()

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        self._pieces.append(memoryview(data)[start:end])

    def _on_part_end(self) -> None:
        data = b"".join(self._pieces)
        if formats.is_image(data) or (self._filename and not self._is_option(data)):
            self._check_count()
            self.files.append(File(self._filename.decode(errors="replace"), data))
        else:
            value = data[:_MAX_FIELD_BYTES].decode("utf-8-sig", "replace").strip()
            self.fields.append((self._name.decode("latin-1"), value))

    def _is_option(self, data: bytes) -> bool:
        """Some libraries give every part a file name, an option too, which may be misspelled."""
        name = self._name.decode("latin-1")
        # `inputs` is near `bits`, and a bad file in that field must keep its place in a batch.
        is_slip = data and b"." not in self._filename and nearest(name, _OPTIONS)
        return len(data) <= _MAX_FIELD_BYTES and bool(name in _OPTIONS or is_slip)

    def _on_end(self) -> None:
        self.ended = True

    def _check_count(self) -> None:
        if len(self.files) == self._max_files:
            raise TooManyFiles(f"The form holds more than {self._max_files} files (max_files).")
