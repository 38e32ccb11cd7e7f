"""Where a batch's files and the kernels' scratch arrays lie in memory."""

import functools
from itertools import accumulate

import numpy as np

from foveate.backends.cuda.decoders.jpeg import program
from foveate.backends.cuda.decoders.jpeg.program import Program
from foveate.decoders.jpeg import MAX_FILE_BYTES, MAX_SIDE
from foveate.images.records import MAX_PIXELS, Pictures

_ALIGNMENT = 256
_FETCHERS = 32
_GROUP_BYTES = program.GROUP_PIECES * program.PIECE_BITS // 8
_FILE_UNITS = np.array([program.SPAN_BYTES, program.CHUNK_BYTES, _GROUP_BYTES])
_ROUNDING = _FILE_UNITS - 1 + (program.SLACK_BYTES, 0, 0)

# The fields of `struct Job` in files.cuh. The last four are the first span, chunk, group and tile.
_SOURCE, _TARGET, _SIZE, _WIDTH, _HEIGHT, _FIRST_SPAN = range(6)
_JOB_FIELDS = 9

_UNITS = ("spans", "chunks", "groups", "tiles", "pictures")
# The arrays of `struct Files`: what each has an item for, and an item's bytes.
_FILE_ARRAYS = {
    "jobs": ("pictures", 8 * _JOB_FIELDS),
    "files": ("spans", program.SPAN_BYTES),
    "scans": ("spans", program.SPAN_BYTES),
    "statuses": ("pictures", 4),
}


@functools.cache
def _arrays(decoder: Program) -> dict[str, tuple[str, int]]:
    return _FILE_ARRAYS | decoder.arrays


class Layout:
    """Lays a batch's arrays out one after another, in `size` bytes of scratch memory."""

    def __init__(
        self, decoder: Program, jpegs: Pictures, sources: np.ndarray, targets: np.ndarray
    ) -> None:
        sizes, widths, heights = jpegs["file_size"], jpegs["stored_width"], jpegs["stored_height"]
        fits = (sizes <= MAX_FILE_BYTES) & (widths * heights <= MAX_PIXELS)
        fits &= (np.minimum(widths, heights) > 0) & (np.maximum(widths, heights) <= MAX_SIDE)
        self.jobs = jobs = np.empty((len(jpegs), _JOB_FIELDS), np.int64)
        jobs[:, _SOURCE], jobs[:, _TARGET] = sources, targets
        jobs[:, _WIDTH], jobs[:, _HEIGHT] = widths, heights
        jobs[:, _SIZE] = sizes * fits  # the kernels decline an empty file

        needs = np.ones((len(jpegs), len(_UNITS)), np.int64)
        needs[:, :3] = (jobs[:, _SIZE, None] + _ROUNDING) // _FILE_UNITS
        needs[:, 3] = (widths // -program.TILE_SIDE) * (heights // -program.TILE_SIDE) * fits
        ends = needs.cumsum(axis=0)
        jobs[:, _FIRST_SPAN:] = (ends - needs)[:, :-1]
        self.counts: dict[str, int] = dict(zip(_UNITS, ends[-1].tolist(), strict=True))
        self.counts["fetchers"] = min(self.counts["chunks"], _FETCHERS)
        self.counts["readers"] = self.counts["pictures"] * program.READERS

        arrays = _arrays(decoder)
        self.sizes = {name: self.counts[unit] * size for name, (unit, size) in arrays.items()}
        spans = (size + -size % _ALIGNMENT for size in self.sizes.values())
        *starts, self.size = accumulate(spans, initial=0)
        self.offsets = dict(zip(arrays, starts, strict=True))

    def argument(self, address: int) -> list[int]:
        """Gives the fields of `struct Batch`, for scratch memory at that device address."""
        arrays = [address + offset for offset in self.offsets.values()]
        return [self.counts["pictures"], self.counts["chunks"], *arrays]
