"""Memory from which a GPU reads a batch's files in place."""

import mmap
import os
from collections.abc import Sequence

import numpy as np

from foveate.backends.base import Backend
from foveate.settings import MIB

Payload = Sequence[bytes | memoryview]

BATCH_BYTES = 12 * MIB
"""A batch ends with the picture that brings it to this size."""
_SIZE = 16 * MIB
_ALIGNMENT = 64
_PADDING = [bytes(size) for size in range(_ALIGNMENT)]
_MAX_PARTS = os.sysconf("SC_IOV_MAX")


class Staging:
    """It is a file in memory, since one system call then copies a batch, without Python's lock."""

    def __init__(self, backend: Backend) -> None:
        self._fd = os.memfd_create("foveate-staging")
        os.ftruncate(self._fd, _SIZE)
        self._memory = mmap.mmap(self._fd, _SIZE)
        self._address = address_of(self._memory)
        self._unpin = backend.pin(self._fd, self._address, _SIZE)

    def put(self, payloads: Sequence[Payload], sizes: Sequence[int]) -> list[int]:
        """Copies as many as fit over what was there, and gives their addresses."""
        parts: list[bytes | memoryview] = []
        addresses, end = [], 0
        for payload, size in zip(payloads, sizes, strict=True):
            padding = _PADDING[-size % _ALIGNMENT]
            if end + size > _SIZE or len(parts) + len(payload) >= _MAX_PARTS:
                break
            parts += (*payload, padding)
            addresses.append(self._address + end)
            end += size + len(padding)
        if os.pwritev(self._fd, parts, 0) < end:
            raise MemoryError("There is no memory left for a batch's files")
        return addresses

    def close(self) -> None:
        self._unpin()
        self._memory.close()
        os.close(self._fd)


def address_of(data: bytes | memoryview | mmap.mmap) -> int:
    return np.frombuffer(data, np.uint8).ctypes.data
