"""What crosses the socket between a front end and a worker.

A front end sends its arena's descriptor, and then jobs, or the ids of jobs that it cancels. The
worker sends results, or its status as JSON. Each frame is a length and a pickled list of these.
Only the service's own processes hold the sockets, so a pickle can be trusted.
"""

import pickle
import struct
from collections.abc import Sequence
from itertools import starmap
from typing import Any

from foveate.core.jobs import Job, JobResult, JobStatus, View
from foveate.images.records import Picture

_LENGTH = struct.Struct("Q")
_JOB, _RESULT, _OTHER = range(3)
_STATUSES = list(JobStatus)


def frame(messages: Sequence[object]) -> bytes:
    data = pickle.dumps([*map(_flatten, messages)], pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(data)) + data


class FrameReader:
    def __init__(self) -> None:
        self._received = bytearray()

    def feed(self, data: bytes) -> list[Any]:
        """Gives the messages of every frame that these bytes complete."""
        received = self._received
        messages: list[Any] = []
        received += data
        while len(received) >= _LENGTH.size:
            if len(received) < (end := _LENGTH.size + _LENGTH.unpack_from(received)[0]):
                break
            messages += starmap(_restore, pickle.loads(received[_LENGTH.size : end]))
            del received[:end]
        return messages


def _flatten(message: object) -> tuple[int, Any]:
    """Plain tuples take a quarter of the time to pickle that named ones do."""
    if isinstance(message, Job):
        views = [view[:] for view in message.views]
        return _JOB, (message.id, message.picture[:], views, *message[3:])
    if isinstance(message, JobResult):
        return _RESULT, (message.id, int(message.status), *message[2:])
    return _OTHER, message


def _restore(kind: int, fields: Any) -> Any:
    if kind == _JOB:
        picture, views = Picture._make(fields[1]), [*map(View._make, fields[2])]
        return Job._make((fields[0], picture, views, *fields[3:]))
    if kind == _RESULT:
        return JobResult._make((fields[0], _STATUSES[fields[1]], *fields[2:]))
    return fields
