"""Encodes BGR pixels for a reply."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import cv2
import numpy as np

from foveate.images.records import Pixels

OutputFormat = Literal["jpeg", "png", "webp"]

_OPTIONS: dict[OutputFormat, list[int]] = {
    "jpeg": [cv2.IMWRITE_JPEG_QUALITY, 90],
    "png": [],
    "webp": [cv2.IMWRITE_WEBP_QUALITY, 90],
}
_BLOCK_SIDE = 16  # of a 4:2:0 JPEG
_STRIP_PIXELS = 175_000
_strip_encoders = ThreadPoolExecutor(12)


def encode(bgr: Pixels, format: OutputFormat, profile: bytes | None = None) -> bytes:
    if format == "jpeg" and bgr.shape[0] * bgr.shape[1] > _STRIP_PIXELS:
        return _jpeg_in_strips(bgr, profile)
    return _encode(bgr, format, profile)


def _encode(bgr: Pixels, format: OutputFormat, profile: bytes | None, *more: int) -> bytes:
    kinds = [cv2.IMAGE_METADATA_ICCP] if profile else []
    metadata = [np.frombuffer(profile, np.uint8)] if profile else []
    options = [*_OPTIONS[format], *more]
    done, encoded = cv2.imencodeWithMetadata(f".{format}", bgr, kinds, metadata, options)
    if not done:
        raise RuntimeError(f"OpenCV could not encode {bgr.shape} pixels as {format}")
    return encoded.tobytes()


def _jpeg_in_strips(bgr: Pixels, profile: bytes | None) -> bytes:
    """One thread takes as long as the GPU's whole style net, so several share the work.

    A restart marker resets the coder, so strips that were coded apart join into one scan.
    """
    height, width = bgr.shape[:2]
    block_rows = math.ceil(_STRIP_PIXELS / width / _BLOCK_SIDE)
    rows, blocks = block_rows * _BLOCK_SIDE, block_rows * math.ceil(width / _BLOCK_SIDE)

    def encode_strip(top: int) -> bytes:
        return _encode(
            bgr[top : top + rows], "jpeg", profile, cv2.IMWRITE_JPEG_RST_INTERVAL, blocks
        )

    first, *others = _strip_encoders.map(encode_strip, range(0, height, rows))
    # From the end, since a profile may hold any bytes and coded data holds no marker.
    scan, height_at = first.rindex(b"\xff\xda"), first.rindex(b"\xff\xc0") + 5
    data_at = scan + 2 + int.from_bytes(first[scan + 2 : scan + 4])
    pieces = [first[:height_at], height.to_bytes(2), first[height_at + 2 : -2]]
    for number, strip in enumerate(others):
        pieces += [bytes([0xFF, 0xD0 + number % 8]), strip[data_at:-2]]
    return b"".join([*pieces, b"\xff\xd9"])
