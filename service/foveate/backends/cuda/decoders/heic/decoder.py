"""Decodes a phone's HEIC files: NVDEC reads the tiles, and a kernel joins them."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, count
from typing import Any

import numpy as np

from foveate.backends.cuda import memory
from foveate.backends.cuda.decoders.base import DecodeBatch
from foveate.backends.cuda.decoders.heic import nvcuvid, program
from foveate.backends.cuda.decoders.heic.session import Session, Tile, encoded
from foveate.backends.cuda.decoders.launcher import Launcher
from foveate.decoders.heic import HEADER_BYTES, PAYLOAD_HEAD, SPEC, Layout
from foveate.images.geometry import Size
from foveate.images.heif.colours import UNSTATED
from foveate.images.samples import sample

_USUAL_TILE = 512
_KEPT_SESSIONS = 2 * SPEC.slots  # one for each batch that can be in flight


class HeicDecoder:
    spec = SPEC
    blocks = True
    tolerance = 1

    def __init__(self) -> None:
        nvcuvid.library()
        self._launcher = Launcher(program.PROGRAM)
        self._idle: list[Session] = []  # the last used comes last
        self._lock = threading.Lock()

    def enqueue(self, batch: DecodeBatch) -> None:
        for picture, scratch in zip(batch.pictures, batch.scratch, strict=True):
            payload = picture.address
            header = np.frombuffer(self._decode_tiles(payload, scratch, batch.stream), np.uint8)
            memory.copy(scratch, header.ctypes.data, HEADER_BYTES, batch.stream)
        self._launcher.enqueue(batch)

    def samples(self) -> list[bytes]:
        return [encoded(np.tile(sample(1).bgr, (3, 2, 1)), _USUAL_TILE)]

    def _decode_tiles(self, payload: int, scratch: int, stream: Any) -> bytes:
        """Returns the header that the kernel needs before them."""
        *fields, total = PAYLOAD_HEAD.unpack(ctypes.string_at(payload, PAYLOAD_HEAD.size))
        layout, table = Layout(*fields), payload + PAYLOAD_HEAD.size
        lengths = list((ctypes.c_uint32 * total).from_address(table))
        addresses = accumulate(lengths, initial=table + 4 * total)
        targets = count(scratch + HEADER_BYTES, layout.tile_bytes)
        with self._session((layout.tile_width, layout.tile_height)) as session:
            colours = session.decode(list(map(Tile, addresses, lengths, targets)), stream)
        if not colours:
            return program.DECLINED
        if layout.matrix == UNSTATED:
            layout = layout._replace(matrix=colours[0], full_range=colours[1])
        return program.header(layout)

    @contextmanager
    def _session(self, size: Size) -> Iterator[Session]:
        """Lends a session for that size of tile. One that raises an error is not used again."""
        with self._lock:
            if session := next((each for each in self._idle[::-1] if each.size == size), None):
                self._idle.remove(session)
        yield (session := session or Session(size))
        with self._lock:
            self._idle.append(session)
            del self._idle[:-_KEPT_SESSIONS]
