"""What goes into the loop, and what comes out of it.

These are msgspec's structs, which are quicker than named tuples to make, send, read and free.
"""

import enum
import math
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from foveate.decoders.base import PIXELS, Claim
from foveate.errors import (
    DeadlineExceeded,
    InternalError,
    NotReady,
    OutOfMemory,
    ReplyTooLarge,
    RequestError,
)
from foveate.images.geometry import Box, upright_size
from foveate.images.records import GEOMETRY_BYTES, Picture
from foveate.tasks.base import Selection
from foveate.tasks.signature import Signature


class View(Struct, array_like=True, gc=False):
    """One model looks at one box of the upright picture, through a window that fits its input."""

    model: int
    selections: tuple[Selection, ...]
    geometry: bytes
    """It holds the box and the window, as `GEOMETRY_BYTES` packs them."""

    @property
    def box(self) -> Box:
        return Box._make(GEOMETRY_BYTES.unpack(self.geometry)[:4])


class Job(Struct, array_like=True, gc=False):
    """One picture and its views. Times are those of `time.monotonic`, which processes share."""

    id: int
    picture: Picture
    views: Sequence[View]
    decoder: str = PIXELS.name
    slow: bool = False
    scratch_bytes: int = 0
    created: float = 0
    deadline: float = math.inf
    max_predictions: float = math.inf
    decode_seconds: float = 0
    """The CPU has spent this long on decoding it already."""
    as_jpeg: bool = False
    """A style may give a JPEG's bytes in place of pixels, if it has a quick way to make them."""


class JobStatus(enum.IntEnum):
    DONE = 0
    DROPPED = 1  # it was cancelled, or its deadline passed
    UNDECODABLE = 2  # its decoder declined it, so the CPU should try
    MODEL_GONE = 3
    FAILED = 4
    WORKER_LOST = 5
    NO_MEMORY = 6
    TOO_MANY_PREDICTIONS = 7

    def error(self) -> RequestError:
        """Gives what to tell a client whose job has ended this way."""
        kind, message = _ERRORS[self]
        return kind(message)


_ERRORS: dict[JobStatus, tuple[type[RequestError], str]] = {
    JobStatus.DROPPED: (DeadlineExceeded, "The deadline passed in the queue (request_timeout)."),
    JobStatus.UNDECODABLE: (InternalError, "The picture could not be put on the device."),
    JobStatus.MODEL_GONE: (NotReady, "The model was unloaded or its worker replaced."),
    JobStatus.FAILED: (InternalError, "The model failed on this picture."),
    JobStatus.WORKER_LOST: (NotReady, "The worker stopped and is being replaced."),
    JobStatus.NO_MEMORY: (OutOfMemory, "The worker is out of memory. Send the request again."),
    JobStatus.TOO_MANY_PREDICTIONS: (
        ReplyTooLarge,
        "The reply would hold more predictions than max_predictions allows. "
        "Raise `threshold`, lower `top_k`, or send fewer pictures or boxes at a time.",
    ),
}


class JobResult(Struct, array_like=True, gc=False):
    """Every job gets exactly one. Until then, the loop may still read the job's picture."""

    id: int
    status: JobStatus
    outputs: Sequence[Sequence[Any]] = ()
    """Each view has a result for each of its selections."""
    stage_seconds: Sequence[float] = ()
    """It spent this long in each of the metrics' `STAGES`."""
    predictions: int = 0


def views_of(
    claim: Claim,
    models: Iterable[tuple[int, Signature, tuple[Selection, ...]]],
    boxes: Sequence[Box] = (),
    max_side: int = 0,
) -> list[View]:
    """Shows each box to each model, by model and then by box. No boxes mean the whole picture.

    A model is given by its id, its signature and what is wanted of it. Raises BoxOutside.
    """
    upright = upright_size(claim.width, claim.height, claim.orientation)
    if boxes:
        parts = [(box, box.size) for box in (each.clipped(upright) for each in boxes)]
    else:  # a shrunk picture is fitted as the original would be, which rounds the same way
        parts = [(Box(0, 0, *upright), claim.full_size or upright)]
    return [
        View(id, selections, GEOMETRY_BYTES.pack(*box, *signature.window(size, max_side)))
        for id, signature, selections in models
        for box, size in parts
    ]
