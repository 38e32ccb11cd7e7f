"""The tensors in which Triton's users send pictures and boxes, in REST and gRPC alike."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from foveate.errors import MalformedBody, TooManyFiles, TooManyViews
from foveate.images.geometry import Box
from foveate.images.sources import box_of, netpbm

WHAT_TO_SEND = (
    "Send one input of datatype BYTES and shape [N], that holds N picture files as they are on "
    "disk, or RGB pixels as binary UINT8 of shape [N, H, W, 3]. The service resizes and normalizes "
    "them itself."
)
_LENGTH_BYTES = 4
_BOX_TYPES = {
    f"{name}{bits}": np.dtype(f"<{kind}{bits // 8}")
    for name, kind in [("INT", "i"), ("UINT", "u"), ("FP", "f")]
    for bits in (16, 32, 64)
}

Picture = TypeVar("Picture")


class Inputs(NamedTuple):
    pictures: Sequence[bytes]
    boxes: Sequence[Box] | None = None
    """They are all in the only picture, or else there is one for each picture."""


def find_tensors(tensors: Sequence[Any]) -> tuple[int, int | None]:
    """Returns the places of the pictures' tensor and of the boxes'. The first may have any name."""
    match [tensor.name == "boxes" for tensor in tensors[:3]]:
        case [_]:
            return 0, None
        case [False, True]:
            return 0, 1
        case [True, False]:
            return 1, 0
    raise MalformedBody(
        f'There are {len(tensors)} inputs. {WHAT_TO_SEND} A second one must be named "boxes".'
    )


def count_pictures(image: Any, max_files: int) -> int:
    """Returns how many pictures a tensor's datatype and shape claim."""
    count: int
    match image.datatype, list(image.shape):
        case "BYTES", [count] | [count, 1] if count > 0:
            pass
        # A row is a file, as for NVIDIA's DALI, or a picture's pixels.
        case "UINT8", [count, _] | [count, _, _, 3] if min(image.shape) > 0:
            pass
        case "UINT8", [_] | [_, _, 3] if min(image.shape) > 0:
            count = 1
        case datatype, shape:
            sent = f"The input is of datatype {datatype[:10]} and shape {shape[:8]}."
            if "FP" in datatype or datatype == "BF16":
                sent += " Floats have been normalized already, which the service can't undo."
            raise MalformedBody(f"{sent} {WHAT_TO_SEND}")
    if count > max_files:
        raise TooManyFiles(f"The request holds more than {max_files} pictures (max_files).")
    return count


def exactly(count: int, pictures: Iterable[Picture]) -> list[Picture]:
    """Reads no further than it takes to see that there are too many."""
    taken = list(islice(pictures, count + 1))
    if len(taken) != count:
        raise MalformedBody(f"The shape is [{count}], which is not the number of pictures sent.")
    return taken


def split(image: Any, data: bytes | memoryview) -> Iterator[bytes]:
    """Yields a file for each picture in a tensor's binary data."""
    pixels = image.shape[-3:] if len(image.shape) > 2 else None
    raw, position = memoryview(data), 0
    while position < len(raw):
        if image.datatype == "UINT8":
            start, length = position, math.prod(pixels or image.shape[-1:])
        else:  # each file follows its length
            start = position + _LENGTH_BYTES
            length = int.from_bytes(raw[position:start], "little")
        position = start + length
        if position > len(raw):
            raise MalformedBody("A picture's length runs past the end of the binary data.")
        yield netpbm(raw[start:position], pixels) if pixels else bytes(raw[start:position])


def as_bytes(numbers: Iterable[Any]) -> bytes:
    """Returns the binary data of a UINT8 tensor that came as a list."""
    try:
        return bytes(numbers)
    except (TypeError, ValueError):
        raise MalformedBody("The data of UINT8 must be numbers from 0 to 255.") from None


def read_boxes(
    tensor: Any, data: bytes | memoryview | list[Any], pictures: int, max_views: int
) -> list[Box]:
    """Reads the boxes of that many pictures from binary data, or from a flat list of numbers."""
    shape, kind = list(tensor.shape), _BOX_TYPES.get(tensor.datatype)
    if kind is None or shape[-1:] != [4] or len(shape) > 2:
        raise MalformedBody(
            f"boxes: it is of datatype {tensor.datatype[:10]} and shape {shape[:8]}. "
            "Send integers or floats of shape [M, 4], as left, top, right and bottom in pixels."
        )
    count = math.prod(shape[:-1])
    if pictures == 1 and count > max_views:
        raise TooManyViews(
            f"There are {count} boxes, and a picture may have {max_views} (max_views)."
        )
    if pictures not in (1, count):
        raise MalformedBody(f"boxes: send one for each of the {pictures} pictures, not {count}.")
    if not isinstance(data, list):
        data = (
            np.frombuffer(data, kind).tolist() if len(data) == 4 * count * kind.itemsize else [""]
        )
    if len(data) != 4 * count or not all(type(edge) in (int, float) for edge in data):
        raise MalformedBody(f"boxes: the data is not the {4 * count} numbers that its shape says.")
    return [box_of(data[start : start + 4]) for start in range(0, len(data), 4)]
