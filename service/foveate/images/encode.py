"""Makes a reply's file from a style's result."""

from typing import Literal

import cv2
import numpy as np

from foveate.images.records import Pixels

OutputFormat = Literal["jpeg", "png", "webp"]
QUALITY = 90

_OPTIONS: dict[OutputFormat, list[int]] = {
    "jpeg": [cv2.IMWRITE_JPEG_QUALITY, QUALITY],
    "png": [],
    "webp": [cv2.IMWRITE_WEBP_QUALITY, QUALITY],
}
_PROFILE_TAG = b"ICC_PROFILE\0"
_PROFILE_PART_BYTES, _MAX_PROFILE_PARTS = 65519, 255


def encode(bgr: Pixels, format: OutputFormat, profile: bytes | None = None) -> bytes:
    if format == "jpeg" and profile:
        return with_profile(encode(bgr, format), profile)
    kinds = [cv2.IMAGE_METADATA_ICCP] if profile else []
    metadata = [np.frombuffer(profile, np.uint8)] if profile else []
    done, encoded = cv2.imencodeWithMetadata(f".{format}", bgr, kinds, metadata, _OPTIONS[format])
    if not done:
        raise RuntimeError(f"OpenCV could not encode {bgr.shape} pixels as {format}")
    return encoded.tobytes()


def with_profile(jpeg: bytes, profile: bytes | None) -> bytes:
    """Adds the ICC profile that nvJPEG can't write, unless it is too large for a JPEG."""
    if not profile or len(profile) > _MAX_PROFILE_PARTS * _PROFILE_PART_BYTES:
        return jpeg
    starts = range(0, len(profile), _PROFILE_PART_BYTES)
    after_jfif = 4 + int.from_bytes(jpeg[4:6])
    pieces = [jpeg[:after_jfif]]
    for number, start in enumerate(starts, 1):
        part = profile[start : start + _PROFILE_PART_BYTES]
        payload = _PROFILE_TAG + bytes([number, len(starts)]) + part
        pieces += [b"\xff\xe2", (2 + len(payload)).to_bytes(2), payload]
    return b"".join([*pieces, jpeg[after_jfif:]])
