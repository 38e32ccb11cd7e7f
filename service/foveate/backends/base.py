"""What a worker needs from a back end."""

import platform
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from foveate.images.jpeg import Frame
from foveate.images.records import MAX_PIXELS, Pictures
from foveate.repository.store import StoredModel

CPU_DECODER = "cpu"
ALL_SAMPLINGS = frozenset({"grey", "4:4:4", "4:2:2", "4:2:0", "4:4:0"})
EXTRA_SUFFIX = "-cu13" if platform.machine() == "aarch64" else ""  # it has no TensorRT for CUDA 12
INSTALL_GPU = (
    f'Run `pip install ".[gpu{EXTRA_SUFFIX}]"` in the foveate checkout, or pass --device cpu.'
)

Progress = Callable[[str], None]


class DecoderLimits(NamedTuple):
    """Which JPEGs one of a worker's decoders takes. A front end asks this, and knows no more."""

    name: str
    samplings: frozenset[str]
    min_side: int = 1
    max_side: int = 65535
    max_pixels: int = MAX_PIXELS
    max_bytes: int = 3 * MAX_PIXELS

    def takes(self, frame: Frame, size: int) -> bool:
        return (
            frame.sampling in self.samplings
            and self.min_side <= frame.width <= self.max_side
            and self.min_side <= frame.height <= self.max_side
            and frame.width * frame.height <= self.max_pixels
            and size <= self.max_bytes
        )


class Work(NamedTuple):
    """One batch for a model."""

    pictures: Pictures
    decoders: Sequence[str | None]
    """The name of each picture's decoder, or None where it is pixels already."""
    as_jpeg: bool = False
    """Lets a picture come back as a JPEG, if the model has a quick way to make one."""


class Outcome(NamedTuple):
    outputs: np.ndarray
    """One for each picture: an unfinished row, packed BGR pixels, or a JPEG's bytes."""
    undecodable: Sequence[int]
    """Pictures whose outputs mean nothing."""
    decode_ns: int
    preprocess_ns: int
    infer_ns: int
    is_jpeg: bool = False


class Model(Protocol):
    batch_sizes: list[int]
    """Ascending. A batch of another size costs as much as the next larger one."""
    decoders: list[DecoderLimits]
    """A JPEG goes to the first that takes it."""
    runtime: str
    precision: str
    instance_norm: str | None
    fallbacks: dict[str, str]
    """Each part that gave way to a slower one, and why. A run may add to them."""

    def run(self, work: Work) -> Outcome:
        """Up to `Backend.threads` threads may call this at once."""

    def close(self) -> None:
        """Ends any work in the background. Batches that are running still finish."""


class Backend(Protocol):
    device: str
    runtime: str
    threads: int
    batch_pixels: int
    """The most pixels that one batch may hold."""

    @property
    def is_open(self) -> bool:
        """Until then, `decoder` and `fallbacks` wait. A load may begin earlier."""

    @property
    def decoder(self) -> str:
        """The one that an ordinary photo goes to."""

    @property
    def fallbacks(self) -> dict[str, str]: ...

    def load(self, stored: StoredModel, progress: Progress) -> Model:
        """A model that has passed its self-check. Raises ModelError."""

    def pin(self, fd: int, address: int, size: int) -> Callable[[], None]:
        """Lets the device read shared memory in place, if it can. Returns what undoes that."""

    def check_health(self) -> None:
        """Raises if the last failure has left the device unusable."""

    def memory(self) -> tuple[int, int] | None:
        """The device's used and total bytes, if it has memory of its own."""
