"""What a request wants of a picture, and what it gets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from foveate.images.geometry import Box
from foveate.lifecycle.leases import ServedModel
from foveate.tasks.base import Selection


class InferRequest(NamedTuple):
    """Each model sees each box. All the models are on one worker."""

    models: tuple[ServedModel, ...]
    selections: tuple[tuple[Selection, ...], ...]
    """Each model has one for each of its heads that the client wants."""
    boxes: tuple[Box, ...] = ()
    """With none, the models see the whole picture."""
    bits: int | None = None
    max_side: int = 0
    as_jpeg: bool = False


class InferResult(NamedTuple):
    outputs: Sequence[Sequence[Any]]
    """Each view has a result for each selection. The views go by model and then by box."""
    boxes: Sequence[Box]
    """These are the request's boxes, clipped to the picture."""
    stage_seconds: Sequence[float]
    """The picture spent this long in each of `STAGES`."""

    @property
    def output(self) -> Any:
        return self.outputs[0][0]
