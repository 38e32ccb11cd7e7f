"""The source of the kernels in kernels/jpeg/, and the numbers that they share with Python."""

from importlib.resources import files

OPTIONS = ("--std=c++17",)
STAGES = (
    "huffman.cuh", "batch.cuh", "fetch.cu", "header.cu", "unstuff.cu", "skim.cuh", "settle.cu",
    "locate.cu", "idct.cuh", "paint.cu",
)  # fmt: skip

# Every integer in this module is a constant in the kernels too.
SPAN_BYTES = 32  # of a file, for one thread
CHUNK_BYTES = 8192  # of a file, for one thread block
SLACK_BYTES = 320  # after each scan, for a reader that runs past its end
PIECE_BITS = 1024  # of a scan, for one thread
GROUP_PIECES = 512  # for one thread block
TILE_SIDE = 64  # in pixels, for one thread block
FETCH_THREADS = 512
HEADER_THREADS = 1024
PAINT_THREADS = 192

# The sizes of the structs in batch.cuh, which checks them.
FRAME_BYTES = 28752
BYTE_COUNT_BYTES = 12
BLOCK_COUNT_BYTES = 20
PIECE_BYTES = 28
BLOCK_START_BYTES = 8

KERNELS = {
    "fetch": ("fetchers", FETCH_THREADS),
    "read_header": ("pictures", HEADER_THREADS),
    "count_bytes": ("chunks", CHUNK_BYTES // SPAN_BYTES),
    "unstuff": ("chunks", CHUNK_BYTES // SPAN_BYTES),
    "guess": ("groups", GROUP_PIECES),
    "join": ("groups", GROUP_PIECES),
    "mend": ("pictures", GROUP_PIECES),
    "locate": ("groups", GROUP_PIECES),
    "paint": ("tiles", PAINT_THREADS),
}
"""In the order of their launches: what each has a thread block for, and how many threads in it."""


def source(parts: tuple[str, ...] = ("threads.cuh", *STAGES)) -> str:
    """One text, because CuPy's cache would not notice a change in an included file."""
    numbers = {name: value for name, value in globals().items() if isinstance(value, int)}
    lines = [f"constexpr int {name} = {value};" for name, value in numbers.items()]
    for part in parts:
        lines += [
            f'#line 1 "{part}"',
            (files("foveate") / "kernels/jpeg" / part).read_text("utf-8"),
        ]
    return "\n".join(lines)
