"""Parses a request message, unless it has so many values that this would hold up other calls."""

from typing import Any

from google.protobuf.message import DecodeError

from foveate.api.triton.protocol import WHAT_TO_SEND
from foveate.errors import MalformedBody
from foveate.settings import Settings

_ALWAYS_QUICK_BYTES = 2**19
_SPARE_VALUES = 1024
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def parse(kind: Any, data: bytes, settings: Settings) -> Any:
    try:
        most = settings.max_files + _SPARE_VALUES
        if len(data) > _ALWAYS_QUICK_BYTES and _left(memoryview(data), kind.DESCRIPTOR, most) < 0:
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
