"""For the benchmarks that call a back end themselves, with no server around it."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.servers import check_batch_sizes, is_building
from foveate.backends import devices
from foveate.backends.base import PIXELS
from foveate.images import decode, formats, jpeg
from foveate.images.records import VIEW
from foveate.images.upload import Upload
from foveate.serving.routing import route
from foveate.settings import Settings


def open_backend():
    """As the FOVEATE_* variables ask."""
    settings = Settings()
    return devices.open_backend(devices.resolve(settings.device)[0], settings)


def load(backend, stored):
    """The model, once it has all its batch sizes."""
    model = backend.load(stored, print)
    while is_building(model.fallbacks):
        time.sleep(0.1)
    check_batch_sizes(model.fallbacks)
    return model


class Batches:
    """Files as a front end would hand them to the worker of a model that takes crops."""

    def __init__(self, files, stage, stored):
        self.files, self._stage = files, stage
        self._payloads, self._decoders, rows = [], [], []  # the rows point into the payloads
        for file in files:
            data, way = file.read_bytes(), None
            if (format := formats.identify(data)) == "JPEG":
                frame = jpeg.read_frame(data)
                sides, way = frame[:2], route(stage.decoders, frame, Upload([data]))
            if not way:
                picture = decode.decode(data, format)
                data, sides = picture.bgr, (picture.width, picture.height)
            self._payloads.append(payload := np.frombuffer(data, np.uint8))
            self._decoders.append(way.decoder if way else PIXELS)
            source = payload.ctypes.data, payload.size if way else 0
            rows.append((*source, *sides, 1, 0, 0, *sides, *stored.manifest.input.window(sides)))
        self._views = np.array(rows, VIEW)

    def run(self, model, indexes):
        """Decodes those files, and gives the model's outputs for them."""
        views = self._views.take(indexes)
        with self._stage.decoded(views, [self._decoders[index] for index in indexes]) as decoded:
            if decoded.failed:
                raise RuntimeError(f"The decoder fails on {self.files[indexes[decoded.failed[0]]]}")
            views["address"] = decoded.addresses
            return model.run(views).outputs

    def in_order(self, size):
        """Full batches that hold every file. The last one is filled up from the first files."""
        count = len(self.files)
        return np.resize(np.arange(count), (-(-count // size), size))


def rate(step, threads, seconds):
    """Pictures a second. `step` returns how many it has done."""

    def work(_):
        done = 0
        while time.monotonic() < start + seconds:
            done += step()
        return done

    start = time.monotonic()
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads))) / (time.monotonic() - start)
