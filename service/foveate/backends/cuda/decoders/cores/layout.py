"""Where a batch's files and the kernels' scratch arrays lie in memory."""

import ctypes
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from foveate.backends.cuda.decoders.cores import program
from foveate.images.records import MAX_PIXELS, Pictures

MAX_SIDE = 65500  # libjpeg's limit
MAX_FILE_BYTES = 16 << 20
SLICE_BYTES = 48 << 20
"""The most device memory that one slice takes. The largest picture fits."""

_ALIGNMENT = 256
_JOB_FIELDS = 8  # `struct Job` in batch.cuh
_JOB_BYTES = 8 * _JOB_FIELDS
_TILE_BLOCKS = (program.TILE_SIDE // 8) ** 2
_GROUP_BYTES = program.GROUP_PIECES * program.PIECE_BITS // 8
_FILE_UNITS = np.array([program.SPAN_BYTES, program.CHUNK_BYTES, _GROUP_BYTES])
_ROUNDING = _FILE_UNITS - 1 + (program.SLACK_BYTES, 0, 0)

# The arrays of `struct Batch`: what each has an item for, and an item's bytes.
_UNITS = ("spans", "chunks", "groups", "tiles", "pictures")
_ARRAYS = {
    "jobs": ("pictures", _JOB_BYTES),
    "files": ("spans", program.SPAN_BYTES),
    "scans": ("spans", program.SPAN_BYTES),
    "frames": ("pictures", program.FRAME_BYTES),
    "statuses": ("pictures", 4),
    "chunks": ("chunks", program.BYTE_COUNT_BYTES),
    "groups": ("groups", program.BLOCK_COUNT_BYTES),
    "pieces": ("groups", program.GROUP_PIECES * program.PIECE_BYTES),
    "interval_ends": ("tiles", _TILE_BLOCKS * 4),
    "block_starts": ("tiles", 3 * _TILE_BLOCKS * program.BLOCK_START_BYTES),
}
_UNIT_BYTES = np.array([sum(size for of, size in _ARRAYS.values() if of == u) for u in _UNITS])

# To win the GIL back from a busy thread takes longer than to copy a small file.
_MIN_BYTES_TO_RELEASE_GIL = 512 << 10
_memmove_with_gil = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(
    ctypes.cast(ctypes.memmove, ctypes.c_void_p).value or 0
)


class Slice:
    """Consecutive pictures of a batch that are decoded together, in one stretch of memory."""

    def __init__(self, first: int, sources: np.ndarray, jobs: np.ndarray, needs: np.ndarray):
        self.first = first
        self._sources, self._jobs = sources, jobs
        ends = needs.cumsum(axis=0)
        jobs[:, 4:] = (ends - needs)[:, :4]
        self.counts: dict[str, int] = dict(zip(_UNITS, ends[-1].tolist(), strict=True))
        self.sizes = [self.counts[unit] * size for unit, size in _ARRAYS.values()]
        *starts, self.size = accumulate((n + -n % _ALIGNMENT for n in self.sizes), initial=0)
        self.offsets = dict(zip(_ARRAYS, starts, strict=True))
        self.upload_size = self.offsets["scans"]

    def pack(self, address: int) -> None:
        """Writes the `upload_size` bytes that the slice's memory must begin with."""
        _memmove_with_gil(address, self._jobs.tobytes(), self._jobs.nbytes)
        targets = self._jobs[:, 4] * program.SPAN_BYTES + (address + self.offsets["files"])
        columns = targets.tolist(), self._sources.tolist(), self._jobs[:, 1].tolist()
        for target, source, size in zip(*columns, strict=True):
            copy = _memmove_with_gil if size < _MIN_BYTES_TO_RELEASE_GIL else ctypes.memmove
            copy(target, source, size)


def slices(jpegs: Pictures, targets: np.ndarray) -> Iterator[Slice]:
    sizes, widths, heights = jpegs["jpeg_size"], jpegs["stored_width"], jpegs["stored_height"]
    pixels = widths * heights
    fits = (sizes <= MAX_FILE_BYTES) & (pixels > 0) & (pixels <= MAX_PIXELS)
    fits &= np.maximum(widths, heights) <= MAX_SIDE
    jobs = np.empty((len(jpegs), _JOB_FIELDS), np.int64)
    # A picture past the limits goes as an empty file, which the kernels decline.
    jobs[:, 0], jobs[:, 1], jobs[:, 2], jobs[:, 3] = targets, sizes * fits, widths, heights

    needs = np.ones((len(jpegs), len(_UNITS)), np.int64)
    needs[:, :3] = (jobs[:, 1:2] + _ROUNDING) // _FILE_UNITS
    needs[:, 3] = (widths // -program.TILE_SIDE) * (heights // -program.TILE_SIDE) * fits
    ends = (needs @ _UNIT_BYTES).cumsum()
    first, room = 0, SLICE_BYTES - len(_ARRAYS) * _ALIGNMENT
    while first < len(jpegs):
        last = int(ends.searchsorted(room + (ends[first - 1] if first else 0), "right"))
        yield Slice(first, jpegs["address"][first:last], jobs[first:last], needs[first:last])
        first = last
