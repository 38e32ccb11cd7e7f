"""The back end with no service around it: what ResNet-50 could reach at best on this device."""

import itertools
import statistics

from bench import command, pictures
from bench.batches import Batches, load, open_backend, rate
from bench.servers import REFERENCE_MODEL
from foveate.repository.store import Store

_STAGES = ("decode", "preprocess", "infer")
_CAMERA_PIXELS = 4000 * 3000
_LONE_BATCHES = 9


def ceilings(models, seconds, rounds):
    backend, stored = open_backend(), Store(models).open(REFERENCE_MODEL)
    model = load(backend, stored)

    def measure(name, files, size):
        batches = Batches(files, model, stored)  # it owns the memory that each batch points into
        turns = itertools.cycle(batches.in_order(size))
        outcomes = [model.run(next(turns)) for _ in range(_LONE_BATCHES)]
        if any(outcome.undecodable for outcome in outcomes):
            raise RuntimeError(f"The decoder fails on the {name}")
        print(f"{name}, in batches of {size}, on {backend.device} with {backend.decoder}:")
        for stage in _STAGES:
            ms = statistics.median(getattr(outcome, f"{stage}_ns") for outcome in outcomes) / 1e6
            print(f"  {stage} takes {ms:.2f} ms for a lone batch")

        def step():
            return len(model.run(next(turns)).outputs)

        together = statistics.median(rate(step, backend.threads, seconds) for _ in range(rounds))
        print(f"  all stages, {backend.threads} batches at once: {together:,.0f}/s", flush=True)

    largest = model.batch_sizes[-1]
    measure("photos", pictures.photos(), largest)
    fitting = min(largest, backend.batch_pixels // _CAMERA_PIXELS)
    measure("camera files", pictures.camera_files(), fitting)


if __name__ == "__main__":
    ceilings(**vars(command.parser(__doc__, seconds=1, rounds=3).parse_args()))
