"""What a worker needs from a back end."""

import platform
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np

from foveate.images.jpeg import Frame
from foveate.images.records import MAX_PIXELS, Pictures, Views
from foveate.repository.store import StoredModel

CPU_DECODER = "cpu"
PIXELS = -1
"""In place of a decoder's index: the picture is packed BGR rows already."""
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
    coarse: bool = False
    """It repeats subsampled chroma, which a style or a small box would magnify."""
    slow_if_flat: bool = False
    progressive: bool = False
    """It takes only progressive files, which the others never take."""

    @property
    def suits_styles(self) -> bool:
        """Styles run one at a time, so a slow decode would hold their engine."""
        return not self.coarse and not self.progressive

    def takes(self, frame: Frame, size: int) -> bool:
        return (
            frame.sampling in self.samplings
            and frame.progressive == self.progressive
            and self.min_side <= frame.width <= self.max_side
            and self.min_side <= frame.height <= self.max_side
            and frame.width * frame.height <= self.max_pixels
            and size <= self.max_bytes
        )


class DecodedBatch(NamedTuple):
    addresses: np.ndarray
    """Of each picture's packed BGR rows, on the device."""
    failed: list[int]
    """The pictures that have no pixels."""


class DecodeStage(Protocol):
    decoders: list[DecoderLimits]
    """A JPEG goes to the first that takes it."""

    def decoded(
        self, pictures: Pictures, decoders: Sequence[int]
    ) -> AbstractContextManager[DecodedBatch]:
        """The pixels last, and count against the device's budget, until the block ends."""


class Inference(NamedTuple):
    outputs: np.ndarray
    """One for each view: an unfinished row, packed BGR pixels, or a JPEG's bytes."""
    preprocess_ns: int
    infer_ns: int
    is_jpeg: bool = False


class Model(Protocol):
    batch_sizes: list[int]
    """Ascending. A batch of another size costs as much as the next larger one."""
    runtime: str
    precision: str
    instance_norm: str | None
    fallbacks: dict[str, str]
    """Each part that gave way to a slower one, and why. A run may add to them."""

    def run(self, views: Views, as_jpeg: bool = False) -> Inference:
        """Takes views of decoded pictures, from many threads at once.

        `as_jpeg` lets a picture come back as a JPEG, if the model has a quick way to make one.
        """

    def close(self) -> None:
        """Frees it, and ends any work in the background. No batch may be running."""


class Backend(Protocol):
    device: str
    runtime: str
    threads: int
    """How many quick batches keep it busy."""
    max_gap: float
    """The most seconds that a small batch waits for a running one."""
    batch_pixels: int
    """The most pixels that one batch may hold."""

    @property
    def is_open(self) -> bool:
        """Until then, `stage` and `fallbacks` wait. A load may begin earlier."""

    @property
    def stage(self) -> DecodeStage: ...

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


def usual_decoder(decoders: Sequence[DecoderLimits]) -> str:
    """The one that an ordinary photo goes to."""
    return decoders[0].name if decoders else CPU_DECODER
