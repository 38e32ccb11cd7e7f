"""What crosses the socket between a front end and a worker.

A front end sends its arena's descriptor, and then jobs, or the ids of jobs that it cancels. The
worker sends results, or its status as JSON. Each frame is a length and a pickled list of these.
Only the service's own processes hold the sockets, so a pickle can be trusted.
"""

import pickle
import struct
from collections.abc import Sequence
from typing import Any

_LENGTH = struct.Struct("Q")


def frame(messages: Sequence[object]) -> bytes:
    data = pickle.dumps(messages, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(data)) + data


class FrameReader:
    def __init__(self) -> None:
        self._received = bytearray()

    def feed(self, data: bytes) -> list[Any]:
        """Gives the messages of every frame that these bytes complete."""
        received, messages = self._received, []
        received += data
        while len(received) >= _LENGTH.size:
            if len(received) < (end := _LENGTH.size + _LENGTH.unpack_from(received)[0]):
                break
            messages += pickle.loads(received[_LENGTH.size : end])
            del received[:end]
        return messages
