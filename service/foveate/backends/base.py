"""What the loop needs from a back end, which is the code for one kind of device."""

import platform
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from foveate.decoders import jpeg
from foveate.images.records import Picture, Pixels, Views
from foveate.repository.store import StoredModel

CPU_DECODER = jpeg.CPU.name
EXTRA_SUFFIX = "-cu13" if platform.machine() == "aarch64" else ""  # it has no TensorRT for CUDA 12
INSTALL_GPU = (
    f'Run `pip install ".[gpu{EXTRA_SUFFIX}]"` in the foveate checkout, or pass --device cpu.'
)

Progress = Callable[[str], None]
Result = TypeVar("Result", covariant=True)


class Work(Protocol[Result]):
    """A batch that a device has been given. A `concurrent.futures.Future` is one."""

    def done(self) -> bool: ...

    def result(self) -> Result:
        """Waits until it is done. Call this once, since it gives the batch's buffers back."""


class DecodedPictures(NamedTuple):
    addresses: list[int]
    """Each picture's packed BGR rows lie here on the device. It is 0 if the decoder declined."""
    owners: Sequence[object]
    """Each picture's pixels last as long as its owner, unless they lie in the stage's memory."""


class DecodeStage(Protocol):
    """The device's decoders, and the memory that they decode into."""

    decoders: list[str]
    """A file goes to the first of these that takes it."""
    memory_bytes: int
    batch_bytes: int

    def submit(
        self,
        decoder: str,
        pictures: Sequence[Picture],
        targets: Sequence[int],
        scratch: Sequence[int],
    ) -> Work[DecodedPictures]:
        """Starts a decode, and does not wait. The offsets point into the stage's memory."""

    def uploaded(self, pictures: Sequence[Pixels]) -> AbstractContextManager[list[int]]:
        """Puts pixels on the device for a self-check, and gives their addresses."""


class Inference(NamedTuple):
    outputs: np.ndarray
    """Each view has one: a row of the graph's, packed BGR pixels, or a JPEG's bytes."""
    preprocess_ns: int
    infer_ns: int
    is_jpeg: bool = False


class Model(Protocol):
    batch_sizes: list[int]
    """They ascend. A batch of another size costs as much as the next larger one."""
    slots: int
    """It runs only while fewer batches than this are in flight, among all models of its kind."""
    gather: int
    """For each of its batches in flight, this many views must wait before another one starts."""
    runtime: str
    precision: str
    instance_norm: str | None
    fallbacks: dict[str, str]
    """It names each part that gave way to a slower one, and why. A run may add to them."""

    def run(self, views: Views, as_jpeg: bool = False) -> Inference:
        """Runs views of decoded pictures, and waits. Several threads may call it at once.

        `as_jpeg` lets a picture come back as a JPEG, if the model has a quick way to make one.
        """

    def close(self) -> None:
        """Frees it, and ends any work in the background. No batch may be running."""


class Backend(Protocol):
    device: str
    runtime: str

    @property
    def is_open(self) -> bool:
        """Until this is true, `stage` and `fallbacks` wait. A load may begin earlier."""

    @property
    def stage(self) -> DecodeStage: ...

    @property
    def fallbacks(self) -> dict[str, str]: ...

    def load(self, stored: StoredModel, progress: Progress) -> Model:
        """Gives a model that has passed its self-check. Raises ModelError."""

    def submit(self, model: Model, views: Views, as_jpeg: bool) -> Work[Inference]:
        """Starts what `model.run` does, and does not wait."""

    def interrupt(self, work: Work[Inference]) -> None:
        """Ends a run that nobody wants, if the device can. Its `result` may then raise."""

    def in_use(self) -> AbstractContextManager[object]:
        """Submit and collect work within this, which keeps out a load that must be alone."""

    def pin(self, fd: int, address: int, size: int) -> Callable[[], None]:
        """Lets the device read shared memory in place, if it can. Returns what undoes that."""

    def check_health(self) -> None:
        """Waits for the device, and raises if the last failure has left it unusable."""

    def memory(self) -> tuple[int, int] | None:
        """Gives the device's used and total bytes, if it has memory of its own."""


def usual_decoder(decoders: Sequence[str]) -> str:
    """Names the one that an ordinary photo goes to."""
    return jpeg.BASELINE.name if jpeg.BASELINE.name in decoders else CPU_DECODER
