"""Request bodies that are sent from their files' own memory."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from aiohttp import Payload
from aiohttp.abc import AbstractStreamWriter

_PIECE_BYTES = 512 * 1024
_PART = b'\r\n--%b\r\nContent-Disposition: form-data; name="files"; filename="picture.bin"\r\n\r\n'


class Body(NamedTuple):
    parts: Sequence[tuple[bytes, bytes]]
    """Each is a short head and the file that follows it."""
    content_type: str


def raw(file: bytes) -> Body:
    return Body([(b"", file)], "application/octet-stream")


def form(files: Sequence[bytes]) -> Body:
    boundary = secrets.token_hex(16).encode()
    head = _PART % boundary
    parts = [(head.lstrip(), files[0]), *((head, file) for file in files[1:])]
    end = b"\r\n--%b--\r\n" % boundary
    return Body([*parts, (end, b"")], f"multipart/form-data; boundary={boundary.decode()}")


class BodyPayload(Payload):
    """aiohttp's own payloads would copy a whole body first, which costs more than sending it."""

    def __init__(self, body: Body) -> None:
        super().__init__(body.parts, content_type=body.content_type)
        self._size = sum(len(head) + len(file) for head, file in body.parts)

    async def write(self, writer: AbstractStreamWriter) -> None:
        for head, file in self._value:
            view = memoryview(file)
            await writer.write(head + view[:_PIECE_BYTES])
            for start in range(_PIECE_BYTES, len(file), _PIECE_BYTES):
                await writer.write(view[start : start + _PIECE_BYTES])

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return b"".join(head + file for head, file in self._value).decode(encoding, errors)
