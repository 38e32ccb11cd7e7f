"""A model that turns a picture of any size into another."""

import functools
import queue
from collections.abc import Iterator
from contextlib import contextmanager

import cupy
import cupyx
import numpy as np

from foveate.backends.base import Inference
from foveate.backends.cuda import capture, probes
from foveate.backends.cuda.engines.engine import Engine
from foveate.backends.cuda.engines.recipe import Recipe
from foveate.backends.cuda.kernels import Preprocessor
from foveate.backends.cuda.memory import Buffer
from foveate.backends.cuda.nvjpeg import Encoder, NvjpegError
from foveate.backends.cuda.styles.base import Net, shared_workspace
from foveate.images.geometry import Size
from foveate.images.records import Views, window_of

_SLOTS = 2  # one picture is encoded while the next is in the net
_ABOVE_THE_NETS = -1  # encoding is many small kernels, which would each wait for a net's


class _Slot:
    """Holds one finished picture until it has left the GPU."""

    def __init__(self, number: int) -> None:
        self._number = number
        self.bgr = Buffer()
        self.started, self.prepared = cupy.cuda.Event(), cupy.cuda.Event()
        self.finished = cupy.cuda.Event(block=True)  # a wait for it sleeps, and frees the core
        self._stream = cupy.cuda.Stream(non_blocking=True, priority=_ABOVE_THE_NETS)

    def jpeg(self, size: Size) -> np.ndarray:
        return _encoders()[self._number].encode(self.bgr.address, size, self._stream)

    def pixels(self, size: Size) -> np.ndarray:
        bgr: np.ndarray = cupyx.empty_pinned((size[1], size[0], 3), np.uint8)
        self.bgr.download(bgr, self._stream)
        self._stream.synchronize()
        return bgr

    def nanoseconds(self) -> tuple[int, int]:
        """The GPU's time to prepare the picture, and its time in the net."""
        between = cupy.cuda.get_elapsed_time
        prepare, net = between(self.started, self.prepared), between(self.prepared, self.finished)
        return int(prepare * 1e6), int(net * 1e6)


@functools.cache
def _free_slots() -> queue.LifoQueue[_Slot]:
    """All styles share them. The last one back goes out first, so a quiet service fills one."""
    slots = queue.LifoQueue[_Slot]()
    for number in range(_SLOTS):
        slots.put(_Slot(number))
    return slots


@functools.cache
def _encoders() -> list[Encoder]:
    """Each slot has its own. Raises NvjpegError if nvJPEG is missing or fails its check."""
    with capture.shared():
        return [probes.open_encoder() for _ in range(_SLOTS)]


class PictureModel:
    """Takes one picture in each call. The pictures of all styles go through their nets in turn."""

    slots, gather = _SLOTS, 1
    instance_norm: str | None = None

    def __init__(self, recipe: Recipe, net: Net) -> None:
        self.batch_sizes = [1]
        self.runtime = net.runtime
        self.precision: str = recipe.precision
        self.fallbacks: dict[str, str] = {}
        self._net, self._spec = net, recipe.manifest.input
        self._encodes = False
        self._preprocessor = Preprocessor(self._spec, net.takes)
        self._space, self._slots = shared_workspace(), _free_slots()

    @property
    def engine(self) -> Engine | None:
        return self._net.engine

    def open_encoders(self) -> None:
        """Lets nvJPEG make its JPEGs from now on, if it works."""
        try:
            self._encodes = bool(_encoders())
        except NvjpegError as error:
            self._give_up_encoder(error)

    def run(self, views: Views, as_jpeg: bool = False) -> Inference:
        cupy.cuda.runtime.setDevice(0)  # a new thread has no CUDA context yet
        with self._slot() as slot:
            size = self._enqueue(views, slot)
            slot.finished.synchronize()
            if as_jpeg and self._encodes and min(size) >= Encoder.MIN_SIDE:
                try:
                    return Inference(slot.jpeg(size)[np.newaxis], *slot.nanoseconds(), is_jpeg=True)
                except NvjpegError as error:
                    self._give_up_encoder(error)
            return Inference(slot.pixels(size)[np.newaxis], *slot.nanoseconds())

    def close(self) -> None:
        with capture.shared():  # freeing memory would spoil another model's capture
            del self._net

    def _give_up_encoder(self, error: NvjpegError) -> None:
        self._encodes = False
        # The dictionary is replaced and never changed, since another thread reads it.
        self.fallbacks = self.fallbacks | {"encoder": f"{error}: encoding on the CPU"}

    @contextmanager
    def _slot(self) -> Iterator[_Slot]:
        slot = self._slots.get()
        try:
            yield slot
        finally:
            self._slots.put(slot)

    def _enqueue(self, views: Views, slot: _Slot) -> Size:
        """Queues all the work that fills the slot, and returns the picture's size."""
        space, window = self._space, window_of(views[0])
        size, pixels = (window.resized_width, window.resized_height), window.width * window.height
        with space.lock:
            planes = space.reserve(space.planes, 3 * pixels * 4)
            bgr = space.reserve(slot.bgr, 3 * pixels)
            slot.started.record(space.stream)
            shape = 1, 3, window.height, window.width
            self._preprocessor.launch(views, shape, planes, space.stream)
            slot.prepared.record(space.stream)
            output = self._net.enqueue(space, (window.width, window.height))
            output.pack(self._spec, size, bgr, space.stream)
            slot.finished.record(space.stream)
        return size
