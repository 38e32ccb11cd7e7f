"""Where a batch's files and the kernels' scratch arrays lie in memory."""

import ctypes
import functools
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from foveate.backends.cuda.decoders.jpeg import program
from foveate.backends.cuda.decoders.jpeg.program import Program
from foveate.images.records import MAX_PIXELS, Pictures

MAX_SIDE = 65500  # libjpeg's limit
MAX_FILE_BYTES = 16 << 20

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


@functools.cache
def _unit_bytes(decoder: Program) -> np.ndarray:
    items = _arrays(decoder).values()
    return np.array([sum(size for of, size in items if of == unit) for unit in _UNITS])


class Slice:
    """Consecutive pictures of a batch that are decoded together, in one stretch of memory."""

    def __init__(
        self,
        decoder: Program,
        first: int,
        addresses: np.ndarray,
        jobs: np.ndarray,
        needs: np.ndarray,
    ):
        arrays = _arrays(decoder)
        self.first = first
        self._addresses, self._jobs = addresses, jobs
        ends = needs.cumsum(axis=0)
        jobs[:, _FIRST_SPAN:] = (ends - needs)[:, :-1]
        self.counts: dict[str, int] = dict(zip(_UNITS, ends[-1].tolist(), strict=True))
        self.counts["fetchers"] = min(self.counts["chunks"], _FETCHERS)
        self.counts["readers"] = self.counts["pictures"] * program.READERS
        self.sizes = {name: self.counts[unit] * size for name, (unit, size) in arrays.items()}
        spans = (size + -size % _ALIGNMENT for size in self.sizes.values())
        *starts, self.size = accumulate(spans, initial=0)
        self.offsets = dict(zip(arrays, starts, strict=True))
        self.staging_size = self.offsets["scans"]

    def stage(self, staging: int) -> None:
        """Writes the jobs at the host address `staging`, and then the files with no source."""
        (copied,) = (self._jobs[:, _SOURCE] == 0).nonzero()
        if len(copied):
            files = staging + self.offsets["files"]
            copies = files + self._jobs[copied, _FIRST_SPAN] * program.SPAN_BYTES
            self._jobs[copied, _SOURCE] = copies
            columns = copies, self._addresses[copied], self._jobs[copied, _SIZE]
            for copy, address, size in zip(*(column.tolist() for column in columns), strict=True):
                ctypes.memmove(copy, address, size)  # releases the GIL
        ctypes.memmove(staging, self._jobs.tobytes(), self._jobs.nbytes)

    def argument(self, address: int) -> list[int]:
        """`struct Batch`, for the slice's memory at the device address `address`."""
        arrays = [address + offset for offset in self.offsets.values()]
        return [self.counts["pictures"], self.counts["chunks"], *arrays]


def slices(
    decoder: Program, jpegs: Pictures, sources: np.ndarray, targets: np.ndarray
) -> Iterator[Slice]:
    """`sources` are where the GPU can read the files, with 0 for those that must be staged."""
    sizes, widths, heights = jpegs["jpeg_size"], jpegs["stored_width"], jpegs["stored_height"]
    fits = (sizes <= MAX_FILE_BYTES) & (widths * heights <= MAX_PIXELS)
    fits &= (np.minimum(widths, heights) > 0) & (np.maximum(widths, heights) <= MAX_SIDE)
    jobs = np.empty((len(jpegs), _JOB_FIELDS), np.int64)
    jobs[:, _SOURCE], jobs[:, _TARGET] = sources, targets
    jobs[:, _WIDTH], jobs[:, _HEIGHT] = widths, heights
    jobs[:, _SIZE] = sizes * fits  # the kernels decline an empty file

    needs = np.ones((len(jpegs), len(_UNITS)), np.int64)
    needs[:, :3] = (jobs[:, _SIZE, None] + _ROUNDING) // _FILE_UNITS
    needs[:, 3] = (widths // -program.TILE_SIDE) * (heights // -program.TILE_SIDE) * fits
    ends = (needs @ _unit_bytes(decoder)).cumsum()
    first, room = 0, decoder.slice_bytes - len(_arrays(decoder)) * _ALIGNMENT
    while first < len(jpegs):
        last = int(ends.searchsorted(room + (ends[first - 1] if first else 0), "right"))
        rows = slice(first, last)
        yield Slice(decoder, first, jpegs["address"][rows], jobs[rows], needs[rows])
        first = last
