"""What crosses the socket between a front end and a worker.

A front end sends its arena's descriptor, then a stream of `JOB` records. The worker sends frames:
a welcome first, then its status or `RESULT` records.
"""

import enum
import struct
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from foveate.images.records import PICTURE
from foveate.repository.manifest import Input, Task

# Times are nanoseconds of CLOCK_MONOTONIC, which processes share. Addresses are the worker's own,
# so that it can use a record as it comes.
_JOB_HEAD = ("ticket", "model", "peer", "sent", "deadline", "as_jpeg", "output")
JOB = np.dtype([(name, np.int64) for name in _JOB_HEAD] + [("picture", PICTURE)])
JOB_STRUCT = struct.Struct(f"{JOB.itemsize // 8}q")
CANCEL = -1
"""In place of a model: withdraws the earlier job with this ticket."""


class Verdict(enum.IntEnum):
    DONE = 0
    DROPPED = 1  # withdrawn, or past its deadline
    UNDECODABLE = 2  # the hardware decoder failed on it
    MODEL_GONE = 3
    FAILED = 4
    WORKER_LOST = 5


class Result(NamedTuple):
    """Every job gets exactly one. Until then the worker may still use the job's memory."""

    ticket: int
    verdict: int
    jpeg_size: int = 0  # of a style that the worker has encoded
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
WELCOME_STRUCT = struct.Struct("2q")
"""What the worker calls this peer, and where it has mapped the arena."""


class ModelStatus(BaseModel):
    name: str
    task: Task | None = None
    request: str = ""
    """The load request that this status answers."""
    state: Literal["loading", "ready", "failed"] = "loading"
    detail: str | None = None
    id: int = 0
    """What a job calls the model. It is new with each load."""
    input: Input | None = None
    labels: list[str] = []
    precision: str | None = None
    instance_norm: str | None = None
    fallbacks: dict[str, str] = {}


class WorkerStatus(BaseModel):
    device: str
    runtime: str
    decoder: str
    fallbacks: dict[str, str]
    models: dict[str, ModelStatus] = {}
