"""The two decoders' kernels in kernels/jpeg/, and the numbers that they share with Python."""

from dataclasses import dataclass

from foveate.backends.cuda.decoders import programs
from foveate.decoders import jpeg

OPTIONS = programs.OPTIONS

# Every integer in this module is a constant in the kernels too.
SPAN_BYTES = 32  # of a file, for one thread
CHUNK_BYTES = 8192  # of a file, for one thread block
SLACK_BYTES = 320  # after each file's scans, for a reader that runs past their end
PIECE_BITS = 1024  # of a baseline scan, for one thread
GROUP_PIECES = 512  # for one thread block
TILE_SIDE = jpeg.TILE_SIDE  # in pixels, for one thread block
TILE_BLOCKS = (TILE_SIDE // 8) ** 2  # of one component, at most
MAX_SCANS = 64
MAX_PASSES = 48  # a file's scans may hold this many times the blocks of its luma
READERS = 12  # scans of one file that are read at once
FETCH_THREADS = 512
HEADER_THREADS = 1024
READER_THREADS = 32
PAINT_THREADS = 192

# The sizes of the structs in each batch.cuh, which checks them.
FRAME_BYTES = 28752
PROGRESSIVE_FRAME_BYTES = 180976
BYTE_COUNT_BYTES = 12
BLOCK_COUNT_BYTES = 20
PIECE_BYTES = 28
BLOCK_START_BYTES = 8


@dataclass(frozen=True, eq=False)
class Program:
    folder: str
    stages: tuple[str, ...]
    kernels: dict[str, tuple[str, int]]
    """In the order of their launches: what each has a thread block for, and its threads."""
    arrays: dict[str, tuple[str, int]]
    """Those that `struct Batch` adds to `Files`: what each has an item for, and an item's bytes."""

    def source(self, threads: bool = True) -> str:
        parts = ["huffman.cuh", "files.cuh", f"{self.folder}/batch.cuh", "fetch.cu"]
        parts += ["segments.cuh", "tables.cuh", "spans.cuh", "idct.cuh", "tile.cuh"]
        parts += [f"{self.folder}/{stage}" for stage in self.stages]
        return programs.join(globals(), [f"jpeg/{part}" for part in parts], threads)


BASELINE = Program(
    folder="baseline",
    stages=("header.cu", "unstuff.cu", "skim.cuh", "synchronize.cu", "locate.cu", "paint.cu"),
    kernels={
        "fetch": ("fetchers", FETCH_THREADS),
        "read_header": ("pictures", HEADER_THREADS),
        "count_bytes": ("chunks", CHUNK_BYTES // SPAN_BYTES),
        "unstuff": ("chunks", CHUNK_BYTES // SPAN_BYTES),
        "guess": ("groups", GROUP_PIECES),
        "join": ("groups", GROUP_PIECES),
        "mend": ("pictures", GROUP_PIECES),
        "locate": ("groups", GROUP_PIECES),
        "paint": ("tiles", PAINT_THREADS),
    },
    arrays={
        "frames": ("pictures", FRAME_BYTES),
        "chunks": ("chunks", BYTE_COUNT_BYTES),
        "groups": ("groups", BLOCK_COUNT_BYTES),
        "pieces": ("groups", GROUP_PIECES * PIECE_BYTES),
        "interval_ends": ("tiles", TILE_BLOCKS * 4),
        "block_starts": ("tiles", 3 * TILE_BLOCKS * BLOCK_START_BYTES),
    },
)

PROGRESSIVE = Program(
    folder="progressive",
    stages=("split.cu", "skim.cuh", "locate.cu", "paint.cu"),
    kernels={
        "fetch": ("fetchers", FETCH_THREADS),
        "split": ("pictures", CHUNK_BYTES // SPAN_BYTES),
        "locate": ("readers", READER_THREADS),
        "paint": ("tiles", PAINT_THREADS),
    },
    arrays={
        "frames": ("pictures", PROGRESSIVE_FRAME_BYTES),
        "bounds": ("spans", SPAN_BYTES // 2 * 4),
        "masks": ("tiles", 3 * TILE_BLOCKS * 8),
        "notes": ("tiles", MAX_PASSES * TILE_BLOCKS * 4),
    },
)
