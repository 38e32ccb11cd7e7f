"""What a worker needs from a back end."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from foveate.images.records import Pictures
from foveate.repository.store import StoredModel

HARDWARE_DECODER = "nvjpeg-hardware"
CPU_DECODER = "cpu"

Progress = Callable[[str], None]


class Outcome(NamedTuple):
    outputs: np.ndarray
    """One for each picture: a row of logits, packed BGR pixels, or a row of a JPEG's bytes."""
    undecodable: Sequence[int]
    """Pictures whose outputs mean nothing."""
    decode_ns: int
    preprocess_ns: int
    infer_ns: int


class Model(Protocol):
    batch_sizes: list[int]
    """Ascending. A batch of another size costs as much as the next larger one."""
    precision: str
    instance_norm: str | None
    fallbacks: dict[str, str]
    """Each part that gave way to a slower one, and why. A run may add to them."""

    def run(self, pictures: Pictures, as_jpeg: bool = False) -> Outcome:
        """Up to `Backend.lanes` threads may call this at once.

        `as_jpeg` lets a style give a JPEG in place of its pixels, if it has a quick way to.
        """


class Backend(Protocol):
    device: str
    runtime: str
    decoder: str
    fallbacks: dict[str, str]
    lanes: int
    batch_pixels: int
    """The most pixels that one batch may hold."""

    def load(self, stored: StoredModel, progress: Progress) -> Model:
        """A model that has passed its self-check. Raises ModelError."""

    def check_health(self) -> None:
        """Raises if the last failure has left the device unusable."""

    def memory(self) -> tuple[int, int] | None:
        """The device's used and total bytes, if it has memory of its own."""
