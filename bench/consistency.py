"""Runs labels and styles side by side, with no server. Exits 1 if an output is unsteady.

A race in an engine seldom moves a top score by much, so the soak misses most such faults.
"""

import bisect
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from bench import command, pictures
from bench.batches import THREADS, Batches, load, open_backend
from foveate.backends import devices, selfcheck
from foveate.images.samples import sample
from foveate.repository.store import Store
from foveate.tasks.classify import softmax

# Another program's turns on the GPU upset the timing, which is what brings out a race.
_NEIGHBOUR = """
import time, cupy
while True:
    cupy.ones(1 << 18).sum().get()
    time.sleep(0.002)
"""


class LabelCheck:
    def __init__(self, backend, stored):
        self.faults = []
        self._model = load(backend, stored)
        self._batches = Batches(pictures.web_mix(), backend, stored)
        self._files = self._batches.files
        # Engines of different batch sizes round differently, so each has its own reference.
        self._expected = {size: self._in_order(size) for size in self._model.batch_sizes}

    def _in_order(self, size):
        outputs = [self._batches.run(self._model, rows) for rows in self._batches.in_order(size)]
        return np.concatenate(outputs)[: len(self._files)]

    def print_engine_gaps(self):
        smallest = softmax(self._expected[self._model.batch_sizes[0]])
        for size in self._model.batch_sizes[1:]:
            gaps = abs(softmax(self._expected[size]) - smallest).max(axis=1)
            name = self._files[gaps.argmax()].name
            print(f"Batch {size}: scores differ from the smallest's by {gaps.max():.4f}, at {name}")

    def run(self, thread, end):
        """Returns how many pictures it has checked."""
        draw, sizes, checked = random.Random(thread), self._model.batch_sizes, 0
        while time.monotonic() < end:
            chosen = draw.choices(range(len(self._files)), k=draw.randint(1, draw.choice(sizes)))
            expected = self._expected[sizes[bisect.bisect_left(sizes, len(chosen))]][chosen]
            gaps = abs(self._batches.run(self._model, chosen, thread) - expected).max(axis=1)
            for row in np.flatnonzero(gaps):
                name = self._files[chosen[row]].name
                gap = np.nan_to_num(gaps[row], nan=np.inf)
                self.faults.append((gap, f"{name}, row {row} of the photos {chosen}"))
            checked += len(chosen)
        return checked


class StyleCheck:
    """TensorRT-RTX swaps in faster kernels as it runs, so only a change that reverts is a fault."""

    def __init__(self, backend, stored):
        self.faults = []
        self._model = load(backend, stored)
        self._samples = [sample(seed) for seed in range(2)]
        self._where = stored.signature, backend.stage
        self.versions = [[] for _ in self._samples]

    def run(self, end):
        checked = 0
        while time.monotonic() < end:
            which = checked % len(self._samples)
            with selfcheck.views_of([self._samples[which]], *self._where) as views:
                versions, got = self.versions[which], self._model.run(views).outputs
            if not versions or not np.array_equal(got, versions[-1]):
                if any(np.array_equal(got, earlier) for earlier in versions):
                    gap = abs(got.astype(int) - versions[-1]).max()
                    self.faults.append((gap, f"the style before number {checked}"))
                versions.append(got.copy())
            checked += 1
        return checked


def main():
    arguments = command.parser(__doc__, seconds=30).parse_args()
    store, backend = Store(arguments.models), open_backend()
    labels = LabelCheck(backend, store.open("resnet50"))
    labels.print_engine_gaps()
    styles = StyleCheck(backend, store.open("mosaic"))

    end = time.monotonic() + arguments.seconds
    with ExitStack() as stack:
        if devices.gpu_present():
            stack.callback(subprocess.Popen([sys.executable, "-c", _NEIGHBOUR]).kill)
        with ThreadPoolExecutor(THREADS + 1) as pool:
            threads = [pool.submit(labels.run, each, end) for each in range(THREADS)]
            styled = pool.submit(styles.run, end)
    labelled = sum(thread.result() for thread in threads)
    print(f"{len(labels.faults)} of {labelled} labels changed on {backend.device}")
    print(f"{len(styles.faults)} of {styled.result()} styles changed back")
    print("Versions of each style:", *map(len, styles.versions))
    for gap, where in sorted(faults := labels.faults + styles.faults, reverse=True)[:10]:
        print(f"By {gap:.4g}: {where}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
