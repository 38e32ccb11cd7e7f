"""Chooses who decodes a JPEG, and which of a worker's queues it waits in."""

from collections.abc import Sequence
from typing import NamedTuple

from foveate.backends.base import DecoderLimits
from foveate.channel.messages import Queue
from foveate.images.jpeg import Frame, has_flat_area
from foveate.images.upload import Upload

_LARGE_PIXELS = 1_000_000  # a smaller picture has no room for a flat area that takes long
_PIXELS_PER_BYTE = 13  # as many take the progressive decoder as long as one byte does
_SLOW_EFFORT = 400_000  # about 10 ms on an H100
_TRIAL_EVERY = 32
_MAX_RISE = 1.25


class Route(NamedTuple):
    decoder: int
    queue: Queue


def effort(frame: Frame, size: int) -> int:
    """A progressive file takes a time in proportion to this."""
    return size + frame.width * frame.height // _PIXELS_PER_BYTE


def route(
    decoders: Sequence[DecoderLimits],
    frame: Frame,
    upload: Upload,
    boxes: bool = False,
    style: bool = False,
) -> Route | None:
    """None leaves the file to the front end."""
    for index, decoder in enumerate(decoders):
        if not decoder.takes(frame, upload.size) or (boxes and decoder.coarse):
            continue
        if style:
            if decoder.suits_styles:
                return Route(index, Queue.ANY_SIZE)
        elif decoder.progressive:
            slow = effort(frame, upload.size) > _SLOW_EFFORT
            return Route(index, Queue.SLOW if slow else Queue.PROGRESSIVE)
        else:
            large = frame.width * frame.height > _LARGE_PIXELS
            slow = large and decoder.slow_if_flat and has_flat_area(upload.chunks)
            return Route(index, Queue.SLOW if slow else Queue.QUICK)
    return None


class Race:
    """Learns which finishes a progressive file sooner on this host: a free core, or the GPU."""

    def __init__(self) -> None:
        self._paces = {True: 0.0, False: 0.0}
        self._count = 0

    def core_wins(self) -> bool:
        """Now and then the loser gets a picture, since it may have become the quicker."""
        self._count += 1
        return (self._paces[True] < self._paces[False]) == bool(self._count % _TRIAL_EVERY)

    def note(self, on_core: bool, pace: float) -> None:
        """`pace` is the seconds until the picture was decoded, over its effort."""
        # Slowly upwards, so that one stall does not rule a side out.
        self._paces[on_core] = min(pace, _MAX_RISE * self._paces[on_core] or pace)
