"""Says which WebP files the kernels in kernels/webp take: the lossy, opaque and still ones."""

import math

from foveate.decoders.base import Claim, DecoderSpec
from foveate.images import webp_chunks
from foveate.images.geometry import Box
from foveate.images.records import MAX_PIXELS
from foveate.images.upload import Upload

# One GPU thread reads a whole file, so a longer one would hold up its batch for too long.
MAX_FILE_BYTES = 1 << 20
_SLOW_BYTES = 100_000  # a file of this size takes an H100 about 30 ms
_BYTES_PER_MACROBLOCK = 14  # 16x16 pixels with no detail take as long as this many bytes do

# The scratch memory for each macroblock and for each column of them. picture.cuh checks both.
MACROBLOCK_BYTES = 400
COLUMN_BYTES = 832


def claim(upload: Upload, box: Box | None = None) -> Claim | None:
    if upload.size > MAX_FILE_BYTES:
        return None
    picture = webp_chunks.read_lossy(upload.whole())
    if not picture or math.prod(picture.size) > MAX_PIXELS:
        return None
    columns, rows = (math.ceil(side / 16) for side in picture.size)
    frame_bytes = math.ceil(len(picture.frame) / 16) * 16
    return Claim(
        *picture.size,
        picture.orientation,
        payload=[picture.frame],
        scratch_bytes=frame_bytes + columns * (rows * MACROBLOCK_BYTES + COLUMN_BYTES),
        slow=frame_bytes + columns * rows * _BYTES_PER_MACROBLOCK > _SLOW_BYTES,
    )


SPEC = DecoderSpec(
    "cuda-webp", "WEBP", claim, core_is_quicker=lambda upload: True, slots=8, gather=2
)
"""A batch takes long and leaves most of the GPU idle, so several start without delay."""
