"""The WebP decoder's kernel in kernels/webp/, and the numbers that it shares with Python."""

from foveate.backends.cuda.decoders.programs import FETCH, Launch, Program
from foveate.decoders.webp import COLUMN_BYTES, MACROBLOCK_BYTES

_THREADS = 160  # a warp for each stage
_PARTS = "tables picture reader header modes tokens skim residue predict filter paint"
PROGRAM = Program(
    constants={
        "THREADS": _THREADS,
        "MACROBLOCK_BYTES": MACROBLOCK_BYTES,
        "COLUMN_BYTES": COLUMN_BYTES,
    },
    parts=(*(f"webp/{part}.cuh" for part in _PARTS.split()), "webp/decode.cu"),
    launches=(FETCH, Launch("decode", _THREADS)),
)
