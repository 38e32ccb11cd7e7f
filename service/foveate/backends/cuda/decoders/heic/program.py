"""The HEIC decoder's kernel in kernels/heic/, and the header that it reads."""

import struct

from foveate.backends.cuda.decoders.programs import Launch, Program
from foveate.decoders.heic import HEADER_BYTES, Layout
from foveate.images.heif import colours

_PAINT = Launch("paint", threads=256, blocks=1024)
PROGRAM = Program(
    constants={"PAINT_THREADS": _PAINT.threads, "HEADER_BYTES": HEADER_BYTES},
    parts=("heic/paint.cu",),
    launches=(_PAINT,),
)
DECLINED = bytes(HEADER_BYTES)


def header(layout: Layout) -> bytes:
    """Returns `struct Layout` of paint.cu."""
    if layout.matrix not in colours.LUMA_SHARES:
        return DECLINED
    factors = colours.factors(layout.matrix)
    return struct.pack(f"<{len(layout)}i4f", *layout, *factors).ljust(HEADER_BYTES, b"\0")
