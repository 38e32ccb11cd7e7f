"""Which of the waiting jobs go together."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate.channel.peer import Peer
from foveate.images.records import pixel_counts
from foveate.lifecycle.loader import LoadedModel

# Below this size a padded batch costs little more than an exact one.
_WORTH_TRIMMING = 16
_MIN_FILL = 0.8


class Batch(NamedTuple):
    """Jobs for the same models, whose pictures are decoded together."""

    models: dict[int, LoadedModel]
    records: np.ndarray
    """One for each view."""
    peers: dict[int, Peer]
    """Keeps their memory mapped, even if they die."""


def batch_length(records: np.ndarray, sizes: Sequence[int], max_pixels: int) -> int:
    """How many records to take from the front: whole jobs, and one at least."""
    if len(records) == 1:
        return 1
    (lasts,) = (records["views_left"] == 0).nonzero()
    ends = (lasts + 1).tolist()
    pixels = pixel_counts(records["view"])[lasts].cumsum().tolist()
    room = min(sizes[-1], ends[max(1, bisect.bisect(pixels, max_pixels)) - 1])
    return int(ends[max(1, bisect.bisect(ends, run_length(room, sizes))) - 1])


def run_length(waiting: int, sizes: Sequence[int]) -> int:
    """How many views to give an engine. The rest join the next run, so that none is padding."""
    index = bisect.bisect_left(sizes, count := min(waiting, sizes[-1]))
    if index and sizes[index - 1] >= _WORTH_TRIMMING and count < _MIN_FILL * sizes[index]:
        return sizes[index - 1]
    return count
