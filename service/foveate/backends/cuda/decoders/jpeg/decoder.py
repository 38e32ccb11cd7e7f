"""Runs the kernels of kernels/jpeg/ over a batch of files."""

import cupy
import cv2
import numpy as np

from foveate.backends.cuda import memory
from foveate.backends.cuda.decoders.base import DecodeBatch
from foveate.backends.cuda.decoders.jpeg import program
from foveate.backends.cuda.decoders.jpeg.layout import Layout
from foveate.backends.cuda.decoders.programs import OPTIONS
from foveate.backends.cuda.kernels import by_value
from foveate.decoders import jpeg
from foveate.errors import Unavailable, one_line
from foveate.images.samples import sample

_SAMPLINGS = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420)


class BaselineDecoder:
    spec, program = jpeg.BASELINE, program.BASELINE
    blocks, tolerance = False, 0

    def __init__(self) -> None:
        module = cupy.RawModule(code=self.program.source(), options=OPTIONS)
        kernels = self.program.kernels.items()
        try:
            self._kernels = [(module.get_function(name), *grid) for name, grid in kernels]
        except Exception as error:  # NVRTC's, or the driver's
            raise Unavailable(f"Its kernels do not load: {one_line(error)[:300]}") from None

    def enqueue(self, batch: DecodeBatch) -> None:
        layout = Layout(self.program, batch.pictures, batch.sources, batch.targets)
        scratch, stream = int(batch.scratch[0]), batch.stream
        batch.table[: layout.jobs.nbytes] = layout.jobs.view(np.uint8).ravel()
        memory.copy(scratch, batch.table.ctypes.data, layout.jobs.nbytes, stream)
        argument = by_value(np.array(layout.argument(scratch), np.int64).tobytes())
        for kernel, unit, threads in self._kernels:
            if blocks := layout.counts[unit]:
                kernel((blocks,), (threads,), (argument,), stream=stream)
        statuses = scratch + layout.offsets["statuses"]
        memory.copy(batch.statuses.ctypes.data, statuses, batch.statuses.nbytes, stream)

    def samples(self) -> list[bytes]:
        progressive = self.spec is jpeg.PROGRESSIVE
        return [sample(*each, progressive).jpeg.tobytes() for each in enumerate(_SAMPLINGS)]


class ProgressiveDecoder(BaselineDecoder):
    spec, program = jpeg.PROGRESSIVE, program.PROGRESSIVE
