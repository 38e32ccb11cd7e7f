"""Each stage with nothing around it: what the service could reach at best."""

import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench import command, pictures
from foveate.backends.devices import open_backend
from foveate.images import jpeg
from foveate.images.geometry import centre_crop
from foveate.images.records import PICTURE
from foveate.repository.store import Store
from foveate.settings import Settings


class Batches:
    """The files as a worker gets them."""

    def __init__(self, files, size):
        self._files = [np.fromfile(file, np.uint8) for file in files]
        rows = []
        for data in self._files:
            sides = jpeg.read_header(data.tobytes())[:2]
            window = centre_crop(sides, 256, (224, 224))
            rows.append((data.ctypes.data, data.size, *sides, 1, *window))
        self.all = np.resize(np.array(rows, PICTURE), (len(files), size))
        self._turns = itertools.cycle(self.all)

    def __next__(self):
        return next(self._turns)


def rate(step, threads, seconds):
    """`step` returns how many pictures it has done."""

    def work(_):
        done = 0
        while time.monotonic() < start + seconds:
            done += step()
        return done

    start = time.monotonic()
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads))) / (time.monotonic() - start)


def ceilings(models, seconds, rounds):
    backend = open_backend("cuda:0", Settings())
    model = backend.load(Store(models).open("resnet50"), print)
    size = model.batch_sizes[-1]

    def measure(name, step, threads=backend.lanes):
        step()
        median = statistics.median(rate(step, threads, seconds) for _ in range(rounds))
        print(f"{name}: {median:,.0f} pictures/s", flush=True)

    def engine():
        model._graphs[size].launch(model._space.stream)
        model._space.stream.synchronize()
        return size

    def decoder(batches):
        def step():
            with backend._lanes.borrow() as lane:
                batch = next(batches)
                return len(batch) - len(lane.stage(batch))

        return step

    photos = Batches(pictures.photos(), size)
    measure("decoder and engine", lambda: len(model.run(next(photos)).outputs))
    measure("engine", engine, 1)
    measure("decoder", decoder(photos))
    measure("decoder, camera files", decoder(Batches(pictures.camera_files(), 7)))


if __name__ == "__main__":
    ceilings(**vars(command.parser(__doc__, seconds=1, rounds=3).parse_args()))
