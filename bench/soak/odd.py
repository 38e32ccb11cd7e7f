"""Requests that are costly or unusual. Each must harm nothing but itself."""

import asyncio
import gzip
import json
import re
import zlib
from contextlib import suppress

from bench import pictures
from bench.soak.clients import PATIENCE_SECONDS, request

_MB = 10**6
_REFUSED = range(400, 500)
_MAX_ERROR_BYTES = 2048
_JSON = "Content-Type: application/json"
_H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
_UNREAD = b"GET /openapi.json HTTP/1.1\r\nHost: bench\r\n\r\n"
_UNREAD_SECONDS = 1


class OddClient:
    def __init__(self, server, clients):
        self._clients = clients
        tensor = {"name": "image", "datatype": "FP32", "shape": [8, 3, 224, 224]}
        tensor = json.dumps({"inputs": [tensor | {"data": [0.12345678] * (8 * 3 * 224 * 224)}]})
        nested = b'{"image": [' + b"[1,2,3]," * (3 * _MB) + b"[]]}"
        scans = (pictures.DATA / "cases/pictures/many_scans.jpg").read_bytes()
        zeros = gzip.compress(bytes(100 * _MB), 1)
        infer = f"/v2/models/{server.model}/infer"
        self._refused = {
            "a tensor as JSON": (request(infer, tensor.encode(), _JSON), _REFUSED),
            "nested JSON": (request("/classify", nested, _JSON), _REFUSED),
            "many scans": (request("/classify", scans), _REFUSED),
            "long headers": (request("/classify", b"", f"Cookie: {'x' * 100_000}"), [431]),
            "inflating too far": (request("/classify", zeros, "Content-Encoding: gzip"), [413]),
            "an unknown encoding": (request("/classify", b"x", "Content-Encoding: lzma"), [415]),
        }

    async def send_each(self):
        for kind, (message, statuses) in self._refused.items():
            if len(body := await self._ask(kind, message, statuses) or "") > _MAX_ERROR_BYTES:
                self._clients.found(kind, f"The refusal has {len(body)} bytes")

        name, data, expected = self._clients.picture()
        answered = {
            "an h2c offer": request("/classify", data, *_H2C),
            "gzip": request("/classify", gzip.compress(data), "Content-Encoding: gzip"),
            "deflate": request("/classify", zlib.compress(data), "Content-Encoding: deflate"),
        }
        for kind, message in answered.items():
            if body := await self._ask(kind, message, [200]):
                self._clients.check_answer(name, expected, body)

        async with self._clients.connection() as (_, writer):
            writer.transport.pause_reading()
            writer.write(_UNREAD * (15 * _MB // len(_UNREAD)))
            await asyncio.sleep(_UNREAD_SECONDS)
            with suppress(RuntimeError):  # the server may have hung up first
                writer.transport.abort()
        self._clients.tally["rounds of odd requests"] += 1

    async def _ask(self, kind, message, statuses):
        """The reply's body, if it has one of those statuses."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), self._clients.connection() as streams:
                reader, writer = streams
                writer.write(message)
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: (\d+)", head)
                body = await (reader.readexactly(int(length[1])) if length else reader.read())
        except (OSError, EOFError) as error:
            return self._clients.found(kind, f"No answer: {error!r}")
        if int(head.split()[1]) not in statuses:
            return self._clients.found(kind, f"{head.splitlines()[0]} {body[:200]}")
        return body
