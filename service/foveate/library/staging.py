"""Memory from which a GPU reads a batch's files in place."""

import mmap
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate.backends.base import Backend
from foveate.decoders.base import Claim
from foveate.settings import MIB
from foveate.system.allocator import ALIGNMENT

Payload = Sequence[bytes | memoryview]

BATCH_BYTES = 16 * MIB
"""A batch ends with the picture that brings it to this size."""
SIZE = 20 * MIB
_PADDING = [bytes(size) for size in range(ALIGNMENT)]
_MAX_PARTS = os.sysconf("SC_IOV_MAX")


class Staged(NamedTuple):
    """A file whose payload a stager has written to the staging, so its claim has none."""

    decoder: str
    claim: Claim
    offset: int
    size: int


class Staging:
    """It is a file in memory, since one system call then copies a batch, without Python's lock."""

    def __init__(self, backend: Backend) -> None:
        self.fd = os.memfd_create("foveate-staging")
        os.ftruncate(self.fd, SIZE)
        self._memory = mmap.mmap(self.fd, SIZE)
        self.address = address_of(self._memory)
        self._unpin = backend.pin(self.fd, self.address, SIZE)
        self._parts: list[bytes | memoryview] = []
        self._left_out: list[bytes | memoryview] = []
        self._spent: list[bytes | memoryview] = []
        """The last batch's files are freed one by one, as the next ones are read into their place.

        If all went at once, glibc would give their pages back, and each read would fault anew.
        """
        self._start = self._end = 0

    def start_at(self, offset: int) -> None:
        """Keeps what a stager has written before that offset. Call it before any `add`."""
        self._start = self._end = offset

    def add(self, payload: Payload) -> tuple[int, int]:
        """Gives the address at which the payload will lie after `flush`, and its size.

        One that does not fit stays where it is. The back end then copies it, which takes longer.
        """
        size, start = sum(map(len, payload)), self._end
        if start + size > SIZE or len(self._parts) + len(payload) >= _MAX_PARTS:
            self._left_out.append(whole := payload[0] if len(payload) == 1 else b"".join(payload))
            return address_of(whole), size
        del self._spent[-len(payload) - 1 :]
        self._parts += payload
        self._parts.append(padding := _PADDING[-size % ALIGNMENT])
        self._end += size + len(padding)
        return self.address + start, size

    def flush(self) -> None:
        if self._parts and os.pwritev(self.fd, self._parts, self._start) < self._end - self._start:
            raise MemoryError("There is no memory left for a batch's files")

    def clear(self) -> None:
        """Call this once the device has let go of what was added."""
        self._spent, self._parts, self._left_out = self._parts, [], []
        self.start_at(0)

    def close(self) -> None:
        self._unpin()
        self._memory.close()
        os.close(self.fd)


def address_of(data: bytes | memoryview | mmap.mmap) -> int:
    return np.frombuffer(data, np.uint8).ctypes.data
