"""Queues a decoder's kernels over a batch of pictures."""

import cupy
import numpy as np

from foveate.backends.cuda.decoders.base import DecodeBatch
from foveate.backends.cuda.decoders.programs import OPTIONS, Program
from foveate.errors import Unavailable, one_line


class Launcher:
    def __init__(self, program: Program) -> None:
        module = cupy.RawModule(code=program.source(), options=OPTIONS)
        try:
            self._launches = [(module.get_function(each.kernel), each) for each in program.launches]
        except Exception as error:  # NVRTC's, or the driver's
            raise Unavailable(f"Its kernels do not load: {one_line(error)[:300]}") from None

    def enqueue(self, batch: DecodeBatch) -> None:
        pictures, count = batch.pictures, len(batch.pictures)
        statuses = batch.statuses.ctypes.data + batch.statuses.itemsize * np.arange(count)
        sizes = pictures["file_size"], pictures["stored_width"], pictures["stored_height"]
        fields = batch.sources, batch.targets, batch.scratch, statuses, *sizes  # of `struct Job`
        jobs = batch.table.view(np.int64)[: count * len(fields)].reshape(count, -1)
        jobs.T[:] = fields
        arguments = (np.uintp(jobs.ctypes.data),)
        for kernel, launch in self._launches:
            kernel((launch.blocks, count), (launch.threads,), arguments, stream=batch.stream)
