"""Decodes JPEGs with libjpeg, on the back end's threads."""

import ctypes
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from foveate.backends.base import DecodedPictures
from foveate.decoders.base import PIXELS
from foveate.errors import RequestError
from foveate.images.decode import decode
from foveate.images.records import MAX_PIXELS, Picture, Pixels, pixels_of


class CpuStage:
    """Each picture gets an array of its own, so the scheduler's offsets mean nothing here."""

    memory_bytes = 1 << 60
    batch_bytes = 3 * MAX_PIXELS

    def __init__(self, decoders: list[str], threads: Executor) -> None:
        self.decoders = decoders
        self._threads = threads

    def submit(
        self,
        decoder: str,
        pictures: Sequence[Picture],
        targets: Sequence[int],
        scratch: Sequence[int],
    ) -> Future[DecodedPictures]:
        def work() -> DecodedPictures:
            arrays = [*map(_copy if decoder == PIXELS.name else decode_jpeg, pictures)]
            addresses = [0 if each is None else each.ctypes.data for each in arrays]
            return DecodedPictures(addresses, arrays)

        return self._threads.submit(work)

    def uploaded(self, pictures: Sequence[Pixels]) -> AbstractContextManager[list[int]]:
        return nullcontext([picture.ctypes.data for picture in pictures])


def _copy(picture: Picture) -> Pixels | None:
    """A shadow may still need the pixels after the job's sender has taken its memory back."""
    return pixels_of(picture).copy()


def decode_jpeg(picture: Picture) -> Pixels | None:
    """Gives None for a bad file. Its sender then decodes it, and so learns what is wrong."""
    data = ctypes.string_at(picture.address, picture.file_size)
    try:
        decoded = decode(data, "JPEG")
    except RequestError:
        return None
    as_stated = decoded[1:3] == (picture.stored_width, picture.stored_height)
    return np.frombuffer(decoded.bgr, np.uint8) if as_stated else None
