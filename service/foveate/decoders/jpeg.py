"""Which JPEGs the workers' decoders take."""

import math

from foveate.decoders.base import Claim, DecoderSpec
from foveate.images.geometry import Box
from foveate.images.jpeg import has_flat_area
from foveate.images.records import MAX_PIXELS
from foveate.images.upload import Upload

MAX_SIDE = 65500  # libjpeg's limit
MAX_FILE_BYTES = 16 << 20
TILE_SIDE = 64

_LARGE_PIXELS = 1_000_000  # a smaller picture has no room for a flat area that takes long
_PIXELS_PER_BYTE = 13  # this many pixels take the progressive decoder as long as one byte does
_SLOW_BYTES = 400_000  # a progressive file of this size takes an H100 about 10 ms
_MAX_CPU_PIXELS = 2_000_000  # a larger picture would hold up its batch


def baseline_scratch(size: int, width: int, height: int) -> int:
    """Gives at least the bytes that the arrays of kernels/jpeg/baseline take for one file."""
    return 48_000 + size * 9 // 4 + 1792 * _tiles(width, height)


def progressive_scratch(size: int, width: int, height: int) -> int:
    """Gives at least the bytes that the arrays of kernels/jpeg/progressive take for one file."""
    return 185_000 + size * 4 + 13_824 * _tiles(width, height)


def _tiles(width: int, height: int) -> int:
    return math.ceil(width / TILE_SIDE) * math.ceil(height / TILE_SIDE)


def _takes(upload: Upload, progressive: bool, max_pixels: int = MAX_PIXELS) -> bool:
    frame = upload.jpeg_frame
    return (
        bool(frame.sampling)
        and frame.progressive == progressive
        and max(frame.width, frame.height) <= MAX_SIDE
        and frame.width * frame.height <= max_pixels
        and upload.size <= MAX_FILE_BYTES
    )


def _claim_baseline(upload: Upload, box: Box | None) -> Claim | None:
    if not _takes(upload, progressive=False):
        return None
    width, height, orientation = upload.jpeg_frame[:3]
    slow = width * height > _LARGE_PIXELS and has_flat_area(upload.chunks)
    scratch = baseline_scratch(upload.size, width, height)
    return Claim(width, height, orientation, upload.chunks, scratch, slow)


def _claim_progressive(upload: Upload, box: Box | None) -> Claim | None:
    if not _takes(upload, progressive=True):
        return None
    width, height, orientation = upload.jpeg_frame[:3]
    slow = upload.size + width * height // _PIXELS_PER_BYTE > _SLOW_BYTES
    scratch = progressive_scratch(upload.size, width, height)
    return Claim(width, height, orientation, upload.chunks, scratch, slow)


def _claim_for_cpu(upload: Upload, box: Box | None) -> Claim | None:
    if not _takes(upload, progressive=False, max_pixels=_MAX_CPU_PIXELS):
        return None
    return Claim(*upload.jpeg_frame[:3], upload.chunks)


BASELINE = DecoderSpec("cuda", "JPEG", _claim_baseline, slots=3, max_batch=64)
PROGRESSIVE = DecoderSpec("cuda-progressive", "JPEG", _claim_progressive, slots=6, gather=4)
CPU = DecoderSpec("cpu", "JPEG", _claim_for_cpu, max_batch=4, gather=1)
"""A worker with no GPU decodes with libjpeg, so that JPEGs take the same way on any machine."""
