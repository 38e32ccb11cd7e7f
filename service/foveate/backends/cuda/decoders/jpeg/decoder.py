"""Runs the kernels of kernels/jpeg/ over a batch of files."""

from array import array

import cupy
import cv2
from cupy.cuda import driver

from foveate.backends.cuda import memory
from foveate.backends.cuda.decoders.base import DecodeBatch
from foveate.backends.cuda.decoders.jpeg import program
from foveate.backends.cuda.decoders.jpeg.layout import Layout
from foveate.backends.cuda.decoders.programs import OPTIONS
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
            self._kernels = [(module.get_function(name).kernel, *grid) for name, grid in kernels]
        except Exception as error:  # NVRTC's, or the driver's
            raise Unavailable(f"Its kernels do not load: {one_line(error)[:300]}") from None

    def enqueue(self, batch: DecodeBatch) -> None:
        layout = Layout(self.program, batch.pictures, batch.sources, batch.targets)
        scratch, stream = batch.scratch[0], batch.stream
        batch.table.data[: len(layout.jobs)] = layout.jobs
        memory.copy(scratch, batch.table.ctypes.data, len(layout.jobs), stream)
        # CuPy's own call would convert the argument anew for each kernel.
        fields = array("q", layout.argument(scratch))
        pointers = array("q", [fields.buffer_info()[0]])
        arguments = pointers.buffer_info()[0]
        for kernel, unit, threads in self._kernels:
            if blocks := layout.counts[unit]:
                driver.launchKernel(
                    kernel.ptr, blocks, 1, 1, threads, 1, 1, 0, stream.ptr, arguments, 0
                )
        statuses = scratch + layout.offsets["statuses"]
        memory.copy(batch.statuses.ctypes.data, statuses, batch.statuses.nbytes, stream)

    def samples(self) -> list[bytes]:
        progressive = self.spec is jpeg.PROGRESSIVE
        return [sample(*each, progressive).jpeg.tobytes() for each in enumerate(_SAMPLINGS)]


class ProgressiveDecoder(BaselineDecoder):
    spec, program = jpeg.PROGRESSIVE, program.PROGRESSIVE
