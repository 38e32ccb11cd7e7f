"""Where a batch's files and the kernels' scratch arrays lie in memory."""

import functools
import struct
from collections.abc import Sequence
from itertools import accumulate

from foveate.backends.cuda.decoders.jpeg import program
from foveate.backends.cuda.decoders.jpeg.program import Program
from foveate.decoders.jpeg import MAX_FILE_BYTES, MAX_SIDE
from foveate.images.records import MAX_PIXELS, Picture

_ALIGNMENT = 256
_FETCHERS = 32
_GROUP_BYTES = program.GROUP_PIECES * program.PIECE_BITS // 8
# The fields of `struct Job` in files.cuh: the source and the target, the file's size and sides, and
# its first span, chunk, group and tile.
_JOB = struct.Struct("9q")

# The arrays of `struct Files`: what each has an item for, and an item's bytes.
_FILE_ARRAYS = {
    "jobs": ("pictures", _JOB.size),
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
        self, decoder: Program, jpegs: Sequence[Picture], sources: list[int], targets: list[int]
    ) -> None:
        jobs, spans, chunks, groups, tiles = [], 0, 0, 0, 0
        # A batch has so few files that NumPy would take longer.
        for jpeg, source, target in zip(jpegs, sources, targets, strict=True):
            size, width, height = jpeg.file_size, jpeg.stored_width, jpeg.stored_height
            fits = size <= MAX_FILE_BYTES and width * height <= MAX_PIXELS
            fits = fits and 0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE
            size *= fits  # the kernels decline an empty file
            jobs.append(
                _JOB.pack(source, target, size, width, height, spans, chunks, groups, tiles)
            )
            spans += -(-(size + program.SLACK_BYTES) // program.SPAN_BYTES)
            chunks += -(-size // program.CHUNK_BYTES)
            groups += -(-size // _GROUP_BYTES)
            tiles += (width // -program.TILE_SIDE) * (height // -program.TILE_SIDE) * fits
        self.jobs = b"".join(jobs)
        self.counts = {
            "spans": spans,
            "chunks": chunks,
            "groups": groups,
            "tiles": tiles,
            "pictures": len(jobs),
            "fetchers": min(chunks, _FETCHERS),
            "readers": len(jobs) * program.READERS,
        }

        arrays = _arrays(decoder)
        self.sizes = {name: self.counts[unit] * size for name, (unit, size) in arrays.items()}
        padded = [size + -size % _ALIGNMENT for size in self.sizes.values()]
        *starts, self.size = accumulate(padded, initial=0)
        self.offsets = dict(zip(arrays, starts, strict=True))

    def argument(self, address: int) -> list[int]:
        """Gives the fields of `struct Batch`, for scratch memory at that device address."""
        arrays = [address + offset for offset in self.offsets.values()]
        return [self.counts["pictures"], self.counts["chunks"], *arrays]
