"""What a decoder does on the GPU. foveate/decoders says which files it takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from foveate.decoders.base import DecoderSpec
from foveate.images.records import Picture

TABLE_BYTES = 256


class DecodeBatch(NamedTuple):
    """Some files, and the memory that the stage lends for them. It holds other uploads' bytes."""

    pictures: Sequence[Picture]
    sources: list[int]
    """The GPU can read each file at this address in pinned host memory, aligned to 16 bytes."""
    targets: list[int]
    """Each picture's packed BGR rows belong at this device address."""
    scratch: list[int]
    """Each claim's `scratch_bytes` lie at this device address, one after another."""
    table: np.ndarray
    """It has `TABLE_BYTES` of pinned memory for each picture, which kernels can read."""
    statuses: np.ndarray
    """It has a pinned int32 for each picture. The CPU decodes those that are not set to 0."""
    stream: Any


class Decoder(Protocol):
    """Its constructor raises Unavailable if it can't work on this GPU."""

    spec: DecoderSpec
    blocks: bool
    """If `enqueue` waits or allocates, this keeps it off the loop's thread."""
    tolerance: int
    """A pixel may differ from the CPU's by this many levels."""

    def enqueue(self, batch: DecodeBatch) -> None:
        """Queues the work. The batch is done when its stream is."""

    def samples(self) -> list[bytes]:
        """Gives small generated files, on which the decoder is checked against the CPU."""
