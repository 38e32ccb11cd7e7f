"""What crosses the socket between a front end and a worker.

A front end sends its arena's descriptor, and then jobs, or the ids of jobs that it cancels. The
worker sends results, or its status as JSON. Each frame is a length and a MessagePack list of these.
"""

import pickle
import struct
from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import msgpack

from foveate.core.jobs import Job, JobResult

Message = TypeVar("Message")

_LENGTH = struct.Struct("Q")
# An array travels as a pickle. Only the service's own processes hold the sockets, so that is safe.
_ENCODER = msgpack.Encoder(enc_hook=lambda array: msgpack.Ext(0, pickle.dumps(array, protocol=5)))
TO_WORKER = msgpack.Decoder(list[Job | int])
TO_FRONT_END = msgpack.Decoder(list[JobResult | str], ext_hook=lambda _, data: pickle.loads(data))


def frame(messages: Sequence[Job | int | JobResult | str]) -> bytes:
    data = _ENCODER.encode(messages)
    return _LENGTH.pack(len(data)) + data


class FrameReader(Generic[Message]):
    def __init__(self, decoder: "msgpack.Decoder[list[Message]]") -> None:
        self._decoder, self._received = decoder, bytearray()

    def feed(self, data: bytes) -> list[Message]:
        """Gives the messages of every frame that these bytes complete."""
        received = self._received
        messages: list[Message] = []
        received += data
        while len(received) >= _LENGTH.size:
            if len(received) < (end := _LENGTH.size + _LENGTH.unpack_from(received)[0]):
                break
            messages += self._decoder.decode(received[_LENGTH.size : end])
            del received[:end]
        return messages
