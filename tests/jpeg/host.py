"""A decoder's real kernels and memory layout, compiled for the CPU with sanitizers."""

from pathlib import Path

import numpy as np

from bench.jpeg_files import records
from foveate.backends.cuda.decoders.jpeg.layout import Layout
from tests.support.kernels import compile_for_host

STATUSES = ("decoded", "unsupported", "bad markers", "unsynchronized", "damaged", "out of range")


class HostDecoder:
    def __init__(self, decoder, folder):
        self._decoder = decoder
        self._run = compile_for_host(decoder, Path(__file__).with_name("host.cpp"), folder)

    def __call__(self, jpegs):
        """For each file its BGR pixels, or the reason why it was declined."""
        nowhere = [0] * len(jpegs)
        layout = Layout(self._decoder, records(jpegs), nowhere, nowhere)
        reply, results = self._run(_request(self._decoder, layout, jpegs)), []
        statuses = np.frombuffer(reply.read(4 * len(jpegs)), np.int32)
        for status, (_, width, height) in zip(statuses, jpegs, strict=True):
            if status:
                results.append(STATUSES[status])
            else:
                pixels = np.frombuffer(reply.read(3 * width * height), np.uint8)
                results.append(pixels.reshape(height, width, 3))
        return results


def _request(decoder, layout, jpegs):
    jobs = np.frombuffer(layout.jobs, np.int64).reshape(len(jpegs), -1)
    files = [jpeg.data[:size] for jpeg, size in zip(jpegs, jobs[:, 2], strict=True)]
    numbers = " ".join(map(str, [*layout.argument(0)[:2], *layout.sizes.values()]))
    launches = " ".join(f"{name} {layout.counts[of]}" for name, (of, _) in decoder.kernels.items())
    return b"".join([f"{numbers}\n".encode(), jobs, *files, f"{launches} end\n".encode()])
