"""Encodes BGR pixels for a reply."""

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


def encode(bgr: Pixels, format: OutputFormat, profile: bytes | None = None) -> bytes:
    kinds = [cv2.IMAGE_METADATA_ICCP] if profile else []
    metadata = [np.frombuffer(profile, np.uint8)] if profile else []
    done, encoded = cv2.imencodeWithMetadata(f".{format}", bgr, kinds, metadata, _OPTIONS[format])
    if not done:
        raise RuntimeError(f"OpenCV could not encode {bgr.shape} pixels as {format}")
    return encoded.tobytes()
