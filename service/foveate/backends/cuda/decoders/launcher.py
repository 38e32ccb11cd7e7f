"""Queues a decoder's kernels over a batch of pictures."""

import itertools
import struct

import cupy
import numpy as np

from foveate.backends.cuda.decoders.base import DecodeBatch
from foveate.backends.cuda.decoders.programs import OPTIONS, Program
from foveate.errors import Unavailable, one_line

_JOB = struct.Struct("7q")  # as in kernels/common/job.cuh


class Launcher:
    def __init__(self, program: Program) -> None:
        module = cupy.RawModule(code=program.source(), options=OPTIONS)
        try:
            self._launches = [(module.get_function(each.kernel), each) for each in program.launches]
        except Exception as error:  # NVRTC's, or the driver's
            raise Unavailable(f"Its kernels do not load: {one_line(error)[:300]}") from None

    def enqueue(self, batch: DecodeBatch) -> None:
        count = len(batch.pictures)
        statuses = itertools.count(batch.statuses.ctypes.data, batch.statuses.itemsize)
        places = zip(batch.sources, batch.targets, batch.scratch, statuses, strict=False)
        jobs = b"".join(
            _JOB.pack(*addresses, each.file_size, each.stored_width, each.stored_height)
            for addresses, each in zip(places, batch.pictures, strict=True)
        )
        batch.table.data[: len(jobs)] = jobs
        arguments = (np.uintp(batch.table.ctypes.data),)
        for kernel, launch in self._launches:
            kernel((launch.blocks, count), (launch.threads,), arguments, stream=batch.stream)
