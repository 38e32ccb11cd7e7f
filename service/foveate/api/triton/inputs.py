"""The tensors in which Triton's users send picture files, in REST and gRPC alike."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from foveate.errors import MalformedBody, TooManyFiles
from foveate.images.sources import netpbm

WHAT_TO_SEND = (
    "Send one input of datatype BYTES and shape [N], that holds N picture files as they are on "
    "disk, or RGB pixels as binary UINT8 of shape [N, H, W, 3]. The service resizes and normalizes "
    "them itself."
)
_LENGTH_BYTES = 4

Picture = TypeVar("Picture")


def count_pictures(inputs: Sequence[Any], max_files: int) -> int:
    """How many pictures the inputs claim to hold. Each has a name, a datatype and a shape."""
    if len(inputs) != 1:
        raise MalformedBody(f"There are {len(inputs)} inputs. {WHAT_TO_SEND}")
    image = inputs[0]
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
                sent += (
                    " Floats have been normalized already, in a way that the service can't undo."
                )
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


def split(image: Any, raw: bytes, position: int = 0) -> Iterator[bytes]:
    """Yields a file for each picture in the input's binary data."""
    pixels = image.shape[-3:] if len(image.shape) > 2 else None
    while position < len(raw):
        if image.datatype == "UINT8":
            start, length = position, math.prod(pixels or image.shape[-1:])
        else:  # each file follows its length
            start = position + _LENGTH_BYTES
            length = int.from_bytes(raw[position:start], "little")
        position = start + length
        if position > len(raw):
            raise MalformedBody("A picture's length runs past the end of the binary data.")
        yield netpbm(memoryview(raw)[start:position], pixels) if pixels else raw[start:position]


def as_bytes(numbers: Iterable[Any]) -> bytes:
    """The binary data of a UINT8 input that came as a list."""
    try:
        return bytes(numbers)
    except (TypeError, ValueError):
        raise MalformedBody("The data of UINT8 must be numbers from 0 to 255.") from None
