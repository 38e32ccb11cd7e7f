"""What a worker's decoder states about itself, and about each file that it takes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from foveate.images.decode import Decoded
from foveate.images.geometry import Box, Size
from foveate.images.upload import Upload


class Claim(NamedTuple):
    """A decoder's offer to turn one file into packed BGR rows of `width` x `height` pixels."""

    width: int
    height: int
    orientation: int
    """The preprocessing applies this EXIF orientation, from 1 to 8."""
    payload: Sequence[bytes | memoryview]
    """The device gets these parts, joined. Usually they are the file's chunks."""
    scratch_bytes: int = 0
    """The file needs this much device memory while it is decoded, beside its pixels."""
    slow: bool = False
    """It takes far longer than a photo, so it waits in the decoder's second queue."""
    full_size: Size | None = None
    """If the picture is shrunk, this was its upright size."""
    box: Box | None = None
    """If the decoder was asked for a box, this is the part that lies within the picture."""


class DecoderSpec(NamedTuple):
    name: str
    format: str
    """It is offered the files that `formats.identify` gives this name."""
    claim: Callable[[Upload, Box | None], Claim | None]
    """Returns None to leave a file to the CPU. It runs in an event loop, so it must be quick.

    A picture that it would shrink is offered again for each box, which it cuts out first.
    """
    core_is_quicker: Callable[[Upload], bool] = lambda upload: False
    """Says from a file's first bytes whether a free CPU core would decode it sooner."""
    slots: int = 2
    """Each of its two queues may have this many batches in flight."""
    max_batch: int = 256
    gather: int = 16
    """For each batch that is in flight, this many files must wait before another one starts."""


PIXELS = DecoderSpec("pixels", "", lambda upload, box: None, gather=1)
"""Stands for a decoder where the CPU has decoded a picture, which needs only to be copied."""


def claim_pixels(picture: Decoded) -> Claim:
    """Describes a picture that the CPU has decoded, for a job whose decoder is `PIXELS`."""
    stored = picture.width, picture.height, picture.orientation
    return Claim(*stored, [picture.bgr], full_size=picture.full_size, box=picture.box)
