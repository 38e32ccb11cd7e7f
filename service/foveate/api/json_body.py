"""JSON and base64 of any size, without holding the event loop.

The libraries keep the GIL, so a thread would not help. Long text is fed to them in slices.
"""

import asyncio
import base64
import codecs
import json
import re
from collections import deque
from typing import Any

from foveate.errors import MalformedBody, UnsupportedMedia

_SLICE = 256 * 1024
"""Also the most JSON that a body may hold outside its long strings."""
_LONG_STRING = 256
_MAX_STRINGS = 8192
_PLACEHOLDER = "-Infinity"  # the parser hands this word to a hook, which puts the string back
_IN_STRING = re.compile(rb'(?:[^"\\]++|\\u....|\\[^u])*+', re.DOTALL)
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


async def parse(body: bytes) -> Any:
    """Raises MalformedBody, at once for a mass of numbers such as a picture's pixels."""
    try:
        if len(body) <= _SLICE:
            return _loads(body)
        skeleton, strings = await _cut_strings(await _as_utf8(body))
        return _loads(
            skeleton,
            parse_constant=lambda word: strings.popleft() if word == _PLACEHOLDER else None,
        )
    except (ValueError, IndexError, RecursionError) as error:
        raise MalformedBody(f"The body is not valid JSON: {error}.") from None


async def decode_base64(text: str) -> bytes:
    """Takes a data URI, line breaks, missing padding and the URL-safe alphabet."""
    if text.startswith(("http://", "https://")):
        raise UnsupportedMedia("This is a URL, and the service fetches nothing. Send the picture.")
    first = text.find(",") + 1 if text[:5].lower() == "data:" else 0
    pieces, digits = [], b""
    try:
        for start in range(first, len(text), _SLICE):
            if digits:  # all but its last groups, which may hold padding
                whole = max(0, len(digits.rstrip(b"=")) - 1) // 4 * 4
                pieces.append(base64.b64decode(digits[:whole], validate=True))
                digits = digits[whole : whole + 8]
                await asyncio.sleep(0)
            more = text[start : start + _SLICE].encode("ascii")
            digits += more.translate(_FROM_URL_SAFE, b" \t\r\n")
        digits = digits.rstrip(b"=")
        pieces.append(base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True))
    except ValueError as error:
        raise MalformedBody(f"The image is not valid base64: {error}.") from None
    return b"".join(pieces)


def _loads(text: bytes, **hooks: Any) -> Any:
    return json.loads(text, strict=False, **hooks)  # `base64` in a shell leaves raw line breaks


async def _as_utf8(body: bytes) -> bytes:
    if (encoding := json.detect_encoding(body)).startswith("utf-8"):
        return body
    slices = (body[start : start + _SLICE] for start in range(0, len(body), _SLICE))
    return b"".join(
        [await asyncio.sleep(0, t.encode()) for t in codecs.iterdecode(slices, encoding)]
    )


async def _cut_strings(body: bytes) -> tuple[bytes, deque[str]]:
    """The document with a placeholder for each long string, and those strings."""
    skeleton, strings, position = bytearray(), deque[str](), 0
    for _ in range(_MAX_STRINGS):
        room = _SLICE - len(skeleton)
        if (quote := body.find(b'"', position, position + max(room, 0))) < 0:
            if len(body) - position > room:
                break
            return bytes(skeleton + body[position:]), strings
        skeleton += body[position:quote]
        text, position = await _read_string(body, quote + 1)
        if position - quote < _LONG_STRING:
            skeleton += body[quote:position]
        else:
            skeleton += _PLACEHOLDER.encode()
            strings.append(text)
            await asyncio.sleep(0)
    raise MalformedBody(
        f"The JSON holds more than {_SLICE // 1024} KiB of numbers and structure. Send the "
        "picture's file, such as a JPEG, as one base64 string, and not its pixels or a tensor."
    )


async def _read_string(body: bytes, start: int) -> tuple[str, int]:
    """The string that begins at `start`, and the position after its closing quote."""
    pieces: list[str] = []
    while (found := _IN_STRING.match(body, start, start + _SLICE)) and (found[0] or not pieces):
        pieces.append(_loads(b'"%b"' % found[0]))
        if len(pieces) > 1 and not (pieces[0].isascii() and pieces[-1].isascii()):
            raise ValueError("a long string is not base64")  # it would take four times its size
        if body[(start := found.end()) : start + 1] == b'"':
            return "".join(pieces), start + 1
        await asyncio.sleep(0)
    raise ValueError("a string has no end")
