"""Runs the kernels of kernels/jpeg/ over a batch of files."""

import functools
from typing import Any

import cupy
import numpy as np

from foveate.backends.base import ALL_SAMPLINGS, DecoderLimits
from foveate.backends.cuda import pinning
from foveate.backends.cuda.decoders.base import Decoder
from foveate.backends.cuda.decoders.jpeg import program
from foveate.backends.cuda.decoders.jpeg.layout import MAX_FILE_BYTES, MAX_SIDE, Slice, slices
from foveate.backends.cuda.decoders.jpeg.program import Program
from foveate.backends.cuda.memory import Buffer, own
from foveate.errors import Unavailable, one_line
from foveate.images.records import Pictures

_EXACT_PSNR = 140  # one grey level in one pixel would be less
_GROWTH_STEPS = 6  # to a whole slice. Growing stalls the whole device, so it should be rare.
_STAGING_STEP = 8 << 20


@functools.cache
def _kernels(decoder: Program) -> list[tuple[Any, str, int]]:
    module = cupy.RawModule(code=decoder.source(), options=program.OPTIONS)
    try:
        return [(module.get_function(name), *grid) for name, grid in decoder.kernels.items()]
    except Exception as error:  # NVRTC's, or the driver's
        cause = one_line(error)[:300]
        raise Unavailable(f"The {decoder.folder} JPEG kernels do not load: {cause}") from None


@functools.cache
def _struct(fields: int) -> np.dtype:
    return np.dtype([("fields", np.int64, fields)])


def _round_up(size: int, step: int) -> int:
    return size + -size % step


class State:
    """Decodes to the same pixels as Pillow. One thread may use it at a time."""

    def __init__(self, decoder: Program) -> None:
        self._program = decoder
        self._kernels = _kernels(decoder)
        self._scratch = Buffer()
        self._staging = np.empty(0, np.uint8)
        self._staging_address = 0

    def decode(self, jpegs: Pictures, targets: np.ndarray, stream: Any) -> list[int]:
        """Writes packed BGR rows at the device addresses `targets`, and waits for `stream`.

        Returns the indexes of the pictures that it declined. Their targets hold anything.
        """
        sources = pinning.device_addresses(jpegs["address"], jpegs["jpeg_size"])
        declined: list[int] = []
        for part in slices(self._program, jpegs, sources, targets):
            statuses = self._launch(part, stream)
            own().mark(stream).synchronize()
            declined += [part.first + index for index in statuses.nonzero()[0].tolist()]
        return declined

    def _launch(self, part: Slice, stream: Any) -> np.ndarray:
        """Returns the array that each picture's status will arrive in."""
        self._grow_staging(part.staging_size)
        part.stage(self._staging_address)
        room = _round_up(part.size, self._program.slice_bytes // _GROWTH_STEPS)
        fields = part.argument(self._scratch.grow(room))
        batch = np.array((fields,), _struct(len(fields)))
        self._scratch.upload(self._staging_address, part.sizes["jobs"], stream)
        for kernel, unit, threads in self._kernels:
            if blocks := part.counts[unit]:
                kernel((blocks,), (threads,), (batch,), stream=stream)
        statuses = self._staging[: part.sizes["statuses"]].view(np.int32)
        self._scratch.download(statuses, stream, part.offsets["statuses"])
        return statuses

    def _grow_staging(self, size: int) -> None:
        if size > len(self._staging):
            # Not from CuPy's pool, which would keep every smaller one.
            memory = cupy.cuda.PinnedMemory(_round_up(size, _STAGING_STEP))
            self._staging = np.frombuffer(cupy.cuda.PinnedMemoryPointer(memory, 0), np.uint8)
            self._staging_address = memory.ptr


_LIMITS = DecoderLimits("cuda", ALL_SAMPLINGS, max_side=MAX_SIDE, max_bytes=MAX_FILE_BYTES)
BASELINE = Decoder(
    _LIMITS._replace(slow_if_flat=True),
    lambda: State(program.BASELINE),
    _EXACT_PSNR,
    states=7,  # one for each runner that gets such files
)
PROGRESSIVE = Decoder(
    _LIMITS._replace(name="cuda-progressive", progressive=True),
    lambda: State(program.PROGRESSIVE),
    _EXACT_PSNR,
    states=3,  # the two runners for large files leave one for the photos
)
