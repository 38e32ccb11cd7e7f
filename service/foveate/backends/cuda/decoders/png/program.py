"""The PNG decoder's kernels in kernels/png/, and the numbers that they share with Python."""

from foveate.backends.cuda.decoders.programs import FETCH, Launch, Program

# Every integer in this module is a constant in the kernels too.
PIECE_BITS = 256  # of the compressed stream, for one thread
LOOKUP_BITS = 11  # a Huffman code up to this long takes one look-up
GATHER_THREADS = 512
INFLATE_THREADS = 1024
EXPAND_THREADS = 1024
PAINT_THREADS = 512

_PARTS = "picture.cuh gather.cu codes.cuh blocks.cuh inflate.cu expand.cu paint.cu"
PROGRAM = Program(
    constants=globals(),
    parts=tuple(f"png/{part}" for part in _PARTS.split()),
    launches=(
        FETCH,
        Launch("gather", GATHER_THREADS, blocks=8),
        Launch("inflate", INFLATE_THREADS),
        Launch("expand", EXPAND_THREADS),
        Launch("paint", PAINT_THREADS),
    ),
)
