"""For the benchmarks that call a back end themselves, with no loop or server around it."""

import mmap
import os
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import numpy as np

from bench.servers import check_batch_sizes, is_building
from foveate import decoders
from foveate.backends import devices
from foveate.decoders.base import PIXELS, claim_pixels
from foveate.images import decode, formats
from foveate.images.geometry import upright_size
from foveate.images.records import VIEW, picture_of
from foveate.images.upload import Upload
from foveate.settings import Settings

THREADS = 3
"""Each has a third of the stage's memory, which is what one batch may take."""


def open_backend():
    """As the FOVEATE_* variables ask."""
    settings = Settings()
    devices.take_over(device := devices.resolve(settings.device)[0])
    return devices.open_backend(device, settings)


def load(backend, stored):
    """The model, once it has all its batch sizes."""
    model = backend.load(stored, print)
    while is_building(model.fallbacks):
        time.sleep(0.1)
    check_batch_sizes(model.fallbacks)
    return model


def _offsets(sizes, start=0):
    return list(accumulate((size + -size % 256 for size in sizes), initial=start))


class Batches:
    """Files as a front end would hand them to the worker of a model that takes crops."""

    def __init__(self, files, backend, stored):
        self.files, self._backend, claims, self._decoders = files, backend, [], []
        for file in files:
            format = formats.identify(data := file.read_bytes())
            choice = decoders.choose(backend.stage.decoders, Upload([data]), format)
            spec, claim = choice or (PIXELS, claim_pixels(decode.decode(data, format)))
            self._decoders.append(spec.name)
            claims.append(claim)
        self._scratch = [claim.scratch_bytes for claim in claims]
        payloads = [b"".join(claim.payload) for claim in claims]
        *offsets, size = _offsets(map(len, payloads))
        os.ftruncate(fd := os.memfd_create("arena"), size)
        self._arena, rows = mmap.mmap(fd, size), []
        base = np.frombuffer(self._arena, np.uint8).ctypes.data
        # A later arena may get the same address, and the GPU would then read this one's files.
        weakref.finalize(self, backend.pin(fd, base, size)).atexit = False
        for claim, payload, at in zip(claims, payloads, offsets, strict=True):
            self._arena[at : at + len(payload)] = payload
            sides = upright_size(*claim[:3])
            window = stored.manifest.input.window(sides)
            rows.append((base + at, len(payload), *claim[:3], 0, 0, *sides, *window))
        self._views = np.array(rows, VIEW)
        self._pictures = [*map(picture_of, self._views)]

    def run(self, model, indexes, thread=0):
        """Decodes those files, and gives the model's outputs for them."""
        stage, views, owners = self._backend.stage, self._views.take(indexes), []
        pictures = [self._pictures[index] for index in indexes]
        sizes = [3 * each.stored_width * each.stored_height for each in pictures]
        *targets, end = _offsets(sizes, thread * stage.batch_bytes // 256 * 256)
        with self._backend.in_use():
            for name in {self._decoders[index] for index in indexes}:
                rows = [row for row, index in enumerate(indexes) if self._decoders[index] == name]
                *scratch, _ = _offsets((self._scratch[indexes[row]] for row in rows), end)
                decoded = stage.submit(
                    name, [pictures[row] for row in rows], [targets[row] for row in rows], scratch
                ).result()
                if not all(decoded.addresses):
                    raise RuntimeError(f"The {name} decoder declines a file")
                views["address"][rows] = decoded.addresses
                owners.append(decoded.owners)
            return model.run(views).outputs

    def in_order(self, size):
        """Full batches that hold every file. The last one is filled up from the first files."""
        count = len(self.files)
        return np.resize(np.arange(count), (-(-count // size), size))


def rate(step, seconds):
    """Pictures a second. `step` takes its thread's number, and returns how many it has done."""

    def work(thread):
        done = 0
        while time.monotonic() < start + seconds:
            done += step(thread)
        return done

    start = time.monotonic()
    with ThreadPoolExecutor(THREADS) as pool:
        return sum(pool.map(work, range(THREADS))) / (time.monotonic() - start)
