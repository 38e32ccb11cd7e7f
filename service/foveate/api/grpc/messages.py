"""From a request's bytes to its message, in steps that are too short to hold up other calls."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from foveate.api.inflate import inflate
from foveate.api.triton.inputs import WHAT_TO_SEND
from foveate.errors import MalformedBody
from foveate.settings import MIB

_ALWAYS_QUICK_BYTES = 2**19
_SPARE_VALUES = 1024
_MAX_PROBE_BYTES = 2**16
_SLOW_COPY_BYTES = 4 * MIB
_PAUSE_SECONDS = 0.005  # several turns of the loop, since an answer takes more than one
# gRPC does not say which messages came compressed, but none of ours can begin as these do.
_ENCODINGS = {b"\x1f": "gzip", b"\x78": "deflate"}
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


async def parse(kind: Any, data: bytes, hold: Callable[[int], None], max_files: int = 0) -> Any:
    """`hold` hears of the bytes as they are inflated, and may refuse them."""
    await give_way(len(data))
    if encoding := _ENCODINGS.get(data[:1]):
        inflated = bytearray()
        async for piece in inflate(_pieces(data), encoding):
            hold(len(piece))
            inflated += piece
        return _parse(kind, memoryview(inflated), max_files)
    hold(len(data))
    return _parse(kind, memoryview(data), max_files)


async def parse_probe(kind: Any, data: bytes, context: Any) -> Any:
    """Parses a request for health or reflection, which needs no key and no room in a queue."""
    size = 0

    def hold(more: int) -> None:
        nonlocal size
        if (size := size + more) > _MAX_PROBE_BYTES:
            raise MalformedBody(f"The message is larger than {_MAX_PROBE_BYTES // 1024} KiB.")

    try:
        return await parse(kind, data, hold)
    except MalformedBody as error:
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))


async def give_way(size: int) -> None:
    """Lets other calls run between two copies of `size` bytes."""
    if size > _SLOW_COPY_BYTES:
        await asyncio.sleep(_PAUSE_SECONDS)


async def _pieces(data: bytes) -> AsyncIterator[bytes]:
    for start in range(0, len(data), _ALWAYS_QUICK_BYTES):
        yield data[start : start + _ALWAYS_QUICK_BYTES]
        await asyncio.sleep(0)  # a piece may inflate to nothing


def _parse(kind: Any, data: memoryview, max_files: int) -> Any:
    try:
        most = max_files + _SPARE_VALUES
        if len(data) > _ALWAYS_QUICK_BYTES and _left(data, kind.DESCRIPTOR, most) < 0:
            raise MalformedBody(f"The message holds more than {most} values. {WHAT_TO_SEND}")
        return kind.FromString(data)
    except (DecodeError, LookupError):
        raise MalformedBody(f"The message is not a valid {kind.__name__}.") from None


def _left(data: memoryview, descriptor: Any, allowed: int) -> int:
    """Counts a message's values down from `allowed`. Protobuf itself limits only bytes."""
    while data and allowed >= 0:
        allowed -= 1
        tag, data = _varint(data)
        if tag & 7 == _VARINT:
            _, data = _varint(data)
        elif tag & 7 != _SIZED:
            data = data[_FIXED_BYTES[tag & 7] :]
        else:
            size, data = _varint(data)
            field = descriptor.fields_by_number.get(min(tag >> 3, 2**29))
            if field and field.message_type:
                allowed = _left(data[:size], field.message_type, allowed)
            elif field and field.type not in (field.TYPE_BYTES, field.TYPE_STRING):
                allowed -= size  # packed numbers
            data = data[size:]
    return allowed


def _varint(data: memoryview) -> tuple[int, memoryview]:
    value = 0
    for index, byte in enumerate(data[:10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, data[index + 1 :]
    raise DecodeError
