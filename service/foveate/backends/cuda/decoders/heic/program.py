"""The HEIC decoder's kernel in kernels/heic/, and the header that it reads."""

import struct

from foveate.backends.cuda.decoders.programs import Launch, Program
from foveate.decoders.heic import HEADER_BYTES, LUMA_SHARES, Layout

_PAINT = Launch("paint", threads=256, blocks=1024)
PROGRAM = Program(
    constants={"PAINT_THREADS": _PAINT.threads, "HEADER_BYTES": HEADER_BYTES},
    parts=("heic/paint.cu",),
    launches=(_PAINT,),
)
DECLINED = bytes(HEADER_BYTES)


def header(layout: Layout) -> bytes:
    """Returns `struct Layout` of paint.cu."""
    if layout.matrix not in LUMA_SHARES:
        return DECLINED
    red, blue = LUMA_SHARES[layout.matrix]
    red_by_cr, blue_by_cb, green = 2 * (1 - red), 2 * (1 - blue), 1 - red - blue
    factors = red_by_cr, -blue * blue_by_cb / green, -red * red_by_cr / green, blue_by_cb
    return struct.pack(f"<{len(layout)}i4f", *layout, *factors).ljust(HEADER_BYTES, b"\0")
