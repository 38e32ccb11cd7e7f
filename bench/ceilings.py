"""The back end with no service around it: what ResNet-50 could reach at best on this device."""

import itertools
import statistics
import timeit

from bench import command, pictures
from bench.batches import THREADS, Batches, load, open_backend, rate
from bench.servers import REFERENCE_MODEL
from foveate.repository.store import Store

_CAMERA_BYTES = 55_000_000  # of pixels and scratch, for 12 megapixels
_LONE_BATCHES = 9


def ceilings(models, seconds, rounds):
    backend, stored = open_backend(), Store(models).open(REFERENCE_MODEL)
    model = load(backend, stored)

    def measure(name, files, size):
        batches = Batches(files, backend, stored)
        turns = itertools.cycle(batches.in_order(size))

        def step(thread=0):
            return len(batches.run(model, next(turns), thread))

        alone = statistics.median(timeit.repeat(step, number=1, repeat=_LONE_BATCHES))
        print(f"{name}, in batches of {size}, on {backend.device}:")
        print(f"  a lone batch takes {1000 * alone:.2f} ms")
        together = statistics.median(rate(step, seconds) for _ in range(rounds))
        print(f"  {THREADS} batches at once: {together:,.0f}/s", flush=True)

    largest = model.batch_sizes[-1]
    measure("photos", pictures.photos(), largest)
    fitting = max(1, min(largest, backend.stage.batch_bytes // _CAMERA_BYTES))
    measure("camera files", pictures.camera_files(), fitting)


if __name__ == "__main__":
    ceilings(**vars(command.parser(__doc__, seconds=1, rounds=3).parse_args()))
