"""What crosses the socket between a front end and a worker.

A front end sends its arena's descriptor, then its jobs. A job is one picture and a list of views,
and travels as one `RECORD` for each view. The worker sends frames: a welcome first, then
its status or `RESULT` records.
"""

import enum
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate.backends.base import PIXELS
from foveate.images.geometry import Box, Window
from foveate.images.records import VIEW, Picture

CANCEL = -1
"""In place of a group: withdraws the earlier job with this id."""


class Queue(enum.IntEnum):
    """Where a job waits. Each queue has runners of its own, so a slow job delays no quick one."""

    QUICK = 0
    PROGRESSIVE = 1  # its decode takes a few milliseconds
    SLOW = 2  # its decode takes longer still
    ANY_SIZE = 3  # its model takes a whole picture, and one at a time


class View(NamedTuple):
    model: int
    output: int
    """Where the room for its output lies in the job's range."""
    output_size: int
    box: Box
    window: Window


class Job(NamedTuple):
    """Times are nanoseconds of CLOCK_MONOTONIC, which all share."""

    id: int
    peer: int
    group: int
    """The same for all jobs with the same models. Only those share a batch."""
    queue: int = Queue.QUICK
    sent: int = 0
    deadline: int = 0
    decoder: int = PIXELS
    """An index into the worker's decoders."""
    as_jpeg: int = 0
    start: int = 0
    """Of its range of the arena, which holds the outputs and then the picture."""
    picture: Picture = Picture()
    """Its address is an offset into the arena."""
    views: Sequence[View] = (View(0, 0, 0, Box(0, 0, 0, 0), Window(0, 0, 0, 0, 0, 0)),)

    def pack(self) -> bytes:
        *numbers, picture, views = self
        last = len(views) - 1
        records = [
            _pack(*numbers, last - index, model, output, output_size, *picture, *box, *window)
            for index, (model, output, output_size, box, window) in enumerate(views)
        ]
        return b"".join(records)


_NUMBERS = (*Job._fields[:-2], "views_left", *View._fields[:-2])
RECORD = np.dtype([(name, np.int64) for name in _NUMBERS] + [("view", VIEW)])
_pack = struct.Struct(f"{RECORD.itemsize // 8}q").pack


class JobStatus(enum.IntEnum):
    DONE = 0
    DROPPED = 1  # withdrawn, or past its deadline
    UNDECODABLE = 2  # the worker's decoder failed on it
    MODEL_GONE = 3
    FAILED = 4
    WORKER_LOST = 5
    NO_MEMORY = 6


class Result(NamedTuple):
    """Every job gets exactly one. Until then the worker may still use the job's memory."""

    id: int
    status: int
    jpeg_size: int = 0  # of an output that the worker has encoded
    queue_ns: int = 0
    decode_ns: int = 0
    preprocess_ns: int = 0
    infer_ns: int = 0
    postprocess_ns: int = 0


RESULT = np.dtype([(name, np.int64) for name in Result._fields])
RESULT_STRUCT = struct.Struct(f"{len(Result._fields)}q")

FRAME = struct.Struct("II")
"""A frame's kind and the length of what follows."""
RESULTS, STATUS, WELCOME = range(3)
WELCOME_STRUCT = struct.Struct("q")
"""What the worker calls this peer."""
