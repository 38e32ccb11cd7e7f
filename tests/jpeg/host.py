"""A decoder's real kernels and memory layout, compiled for the CPU with sanitizers."""

import ctypes
from pathlib import Path

import numpy as np

from bench.jpeg_files import records
from foveate.backends.cuda.decoders.jpeg import layout
from tests.support.kernels import compile_for_host

STATUSES = ("decoded", "unsupported", "bad markers", "unsettled", "damaged", "out of range")


class HostDecoder:
    def __init__(self, decoder, folder):
        self._decoder = decoder
        self._run = compile_for_host(decoder, Path(__file__).with_name("host.cpp"), folder)

    def __call__(self, jpegs):
        """For each file its BGR pixels, or the reason why it was declined."""
        nowhere = np.zeros(len(jpegs), np.int64)
        parts = list(layout.slices(self._decoder, records(jpegs), nowhere, nowhere))
        reply, results = self._run(b"".join(_request(self._decoder, part) for part in parts)), []
        for part in parts:
            for status in np.frombuffer(reply.read(4 * part.counts["pictures"]), np.int32):
                _, width, height = jpegs[len(results)]
                if status:
                    results.append(STATUSES[status])
                else:
                    pixels = np.frombuffer(reply.read(3 * width * height), np.uint8)
                    results.append(pixels.reshape(height, width, 3))
        return results


def _request(decoder, part):
    staging = np.empty(part.staging_size, np.uint8)
    part.stage(staging.ctypes.data)
    jobs = staging[: part.sizes["jobs"]].view(np.int64).reshape(part.counts["pictures"], -1)
    files = [ctypes.string_at(source, size) for source, _, size, *_ in jobs.tolist()]
    numbers = " ".join(map(str, [*part.argument(0)[:2], *part.sizes.values()]))
    launches = " ".join(f"{name} {part.counts[of]}" for name, (of, _) in decoder.kernels.items())
    return b"".join([f"{numbers}\n".encode(), jobs, *files, f"{launches} end\n".encode()])
