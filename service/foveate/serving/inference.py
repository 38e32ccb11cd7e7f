"""What a request wants of a picture, and the views that this comes to."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate.channel.messages import View
from foveate.images.geometry import Box, Size, upright_size
from foveate.lifecycle.leases import ServedModel
from foveate.system.allocator import aligned


class InferRequest(NamedTuple):
    """Each model sees each box. All the models are on one worker."""

    models: tuple[ServedModel, ...]
    boxes: tuple[Box, ...] = ()
    """With none, the whole picture."""
    bits: int | None = None
    max_side: int = 0
    as_jpeg: bool = False


class Layout(NamedTuple):
    """An order's views of one picture, by model and then by box."""

    views: list[View]
    outputs: list[tuple[tuple[int, ...], np.dtype, int]]
    """Each one's shape, type and offset."""
    room: int
    """The bytes that the outputs take."""
    boxes: list[Box]
    """Clipped to the picture."""
    group: int
    """A number for the list of models, which is the same in every front end."""


@functools.lru_cache(maxsize=128)  # most uploads have one of a few sizes
def lay_out(order: InferRequest, stored: tuple[int, int, int], full_size: Size | None) -> Layout:
    """`stored` is the width, height and orientation, and `full_size` from before any shrinking."""
    upright = upright_size(*stored)
    boxes = [box.clipped(upright) for box in order.boxes]
    parts = [(box, box.size) for box in boxes] or [(Box(0, 0, *upright), full_size or upright)]
    views, outputs, room = [], [], 0
    for model in order.models:
        signature = model.signature
        for box, size in parts:
            window = signature.window(size, order.max_side)
            shape = signature.output_shape(window)
            needed = math.prod(shape) * signature.dtype.itemsize
            views.append(View(model.id, room, needed, box, window))
            outputs.append((shape, signature.dtype, room))
            room += aligned(needed)
    group = abs(hash(tuple(model.id for model in order.models)))
    return Layout(views, outputs, room, boxes, group)


class InferResult(NamedTuple):
    outputs: Sequence[np.ndarray]
    """As the tasks finished them, by model and then by box."""
    boxes: Sequence[Box]
    """Those of the order, clipped to the picture."""
    is_jpeg: bool
    """The output is a JPEG's bytes in place of pixels."""
    stage_seconds: Sequence[float]
    """For each of `STAGES`."""

    @property
    def output(self) -> np.ndarray:
        return self.outputs[0]
