"""Models on the GPU: decode, preprocess, engine."""

import bisect
import copy
import functools
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import cupy
import cupyx
import numpy as np

from foveate.backends.base import Outcome, Work
from foveate.backends.cuda.engines import plugin
from foveate.backends.cuda.engines.engine import Engine
from foveate.backends.cuda.engines.recipe import Recipe
from foveate.backends.cuda.engines.replay import Replay, starts_early
from foveate.backends.cuda.engines.runtime import open_runtime
from foveate.backends.cuda.kernels import Packer, Preprocessor
from foveate.backends.cuda.memory import Buffer
from foveate.backends.cuda.nvjpeg import Encoder, NvjpegError
from foveate.backends.cuda.staging import StagingArea, StagingPool
from foveate.errors import ModelError, Unavailable
from foveate.images.records import window_of


class _Workspace:
    """A stream and its memory. Work queued under the lock runs in turn, so it can share them."""

    def __init__(self, priority: int) -> None:
        self.lock = threading.Lock()
        self.stream = cupy.cuda.Stream(non_blocking=True, priority=priority)
        self.input, self.output, self.scratch = Buffer(), Buffer(), Buffer(256)


class CudaModel:
    instance_norm: str | None = None
    _space: _Workspace

    def __init__(self, recipe: Recipe, folder: Path, pool: StagingPool) -> None:
        runtime = open_runtime(recipe.runtime)
        if recipe.plugin:
            plugin.register(runtime)
        self.engine = Engine(runtime, recipe.plan_in(folder))
        self.batch_sizes = [recipe.batch]
        self.runtime = runtime.title
        self.closed = threading.Event()
        self.precision: str = recipe.precision
        self.fallbacks: dict[str, str] = {}
        self._pool = pool
        self._whole_picture = recipe.gives_picture
        self.decoders = pool.decoders(self._whole_picture)
        self._preprocessor = Preprocessor(recipe.manifest.input, recipe.precision)
        self._value_bytes = 2 if recipe.precision == "fp16" else 4

    def run(self, work: Work) -> Outcome:
        with self._pool.borrow(self._whole_picture) as area:
            start = time.monotonic_ns()
            undecodable = area.stage(work)
            decode_ns = time.monotonic_ns() - start
            with self._space.lock:
                outputs, is_jpeg = self._enqueue(work, area)
                finished = area.waiter.mark(self._space.stream, work.pictures)
            finished.synchronize()
            preprocess_ns = _ns_between(area.started, area.prepared)
            infer_ns = _ns_between(area.prepared, finished)
        return Outcome(outputs, undecodable, decode_ns, preprocess_ns, infer_ns, is_jpeg)

    def close(self) -> None:
        """Stops its builds. Its GPU memory is freed once the last batch has let go of it."""
        self.closed.set()

    def _enqueue(self, work: Work, area: StagingArea) -> tuple[np.ndarray, bool]:
        """Queues all that follows decoding, and returns its array and whether that is a JPEG."""
        raise NotImplementedError

    def _preprocess(self, area: StagingArea, shape: tuple[int, ...]) -> None:
        stream = self._space.stream
        area.started.record(stream)
        self._preprocessor.launch(area.records.address, shape, self._space.input.address, stream)
        area.prepared.record(stream)


class BatchModel(CudaModel):
    """An engine for each batch size, replayed as a CUDA graph. Sizes can join while it serves."""

    def __init__(self, recipe: Recipe, folder: Path, pool: StagingPool, max_batch: int) -> None:
        super().__init__(recipe, folder, pool)
        self._space = space = _Workspace(priority=-1)
        self._picture_shape = recipe.profile.largest[1:]
        self.engine.reshape(recipe.profile.largest)
        self._width = math.prod(self.engine.output_shape[1:])
        # Graphs point into these, so they have room for every size from the start.
        space.input.grow(max_batch * math.prod(self._picture_shape) * self._value_bytes)
        space.output.grow(max_batch * self._width * 4)
        self._launches = {recipe.batch: self._capture(recipe)}

    def trial_of(self, recipe: Recipe, folder: Path) -> Self:
        """A twin that runs only this further engine, so that it is checked before it serves."""
        trial = copy.copy(self)
        trial.engine = Engine(open_runtime(recipe.runtime), recipe.plan_in(folder))
        trial.batch_sizes, trial.fallbacks = [recipe.batch], {}
        trial._launches = {recipe.batch: trial._capture(recipe)}
        return trial

    def adopt(self, trial: Self) -> None:
        # Each is replaced, never changed, and a size is offered last: other threads read them.
        self.fallbacks = self.fallbacks | trial.fallbacks
        self._launches = self._launches | trial._launches
        self.batch_sizes = sorted(self._launches)

    def _capture(self, recipe: Recipe) -> Callable[[], None]:
        """What queues a run of `engine`."""
        space, engine = self._space, self.engine
        if (needed := engine.reshape(recipe.profile.largest)) > space.scratch.size:
            space.scratch = Buffer(needed)  # earlier graphs keep the one that they point into
        if engine.output_shape != (recipe.batch, self._width):
            raise ModelError(f"A batch of {recipe.batch} gives a tensor of {engine.output_shape}")
        enqueue = functools.partial(
            engine.enqueue, space.input.address, space.output.address, space.scratch, space.stream
        )
        with space.lock:
            enqueue()  # a first run does set-up that can't be captured
        space.stream.synchronize()
        try:
            with self._pool.paused():
                return functools.partial(Replay(enqueue, space.stream).launch, space.stream)
        except Unavailable as error:
            if starts_early():
                raise ModelError(
                    f"{error}, and without one this GPU can give wrong answers. Use --device cpu"
                ) from None
            self.fallbacks["cuda_graph"] = f"{error}: launching its kernels one by one"
            return enqueue

    def _enqueue(self, work: Work, area: StagingArea) -> tuple[np.ndarray, bool]:
        count, sizes = len(work.pictures), self.batch_sizes
        self._preprocess(area, (count, *self._picture_shape))
        self._launches[sizes[bisect.bisect_left(sizes, count)]]()
        rows: np.ndarray = cupyx.empty_pinned((count, self._width), np.float32)
        self._space.output.download(rows, self._space.stream)
        return rows, False


class PictureModel(CudaModel):
    """One engine for every size, one picture at a time."""

    encoder: Encoder | None = None

    def __init__(self, recipe: Recipe, folder: Path, pool: StagingPool) -> None:
        super().__init__(recipe, folder, pool)
        self._space = _style_workspace()
        self._packer = Packer(recipe.manifest.input)

    def give_up_encoder(self, error: Unavailable) -> None:
        self.encoder = None
        # Replaced, never changed: another thread reads it.
        self.fallbacks = self.fallbacks | {"encoder": f"{error}: encoding on the CPU"}

    def _enqueue(self, work: Work, area: StagingArea) -> tuple[np.ndarray, bool]:
        space, engine, window = self._space, self.engine, window_of(work.pictures[0])
        shape = (1, 3, window.height, window.width)
        space.stream.synchronize()  # the last picture must be done with memory that may move
        space.scratch.grow(engine.reshape(shape))
        if engine.output_shape != shape:
            raise ModelError(f"The graph turns a tensor of {shape} into {engine.output_shape}")
        space.input.grow(math.prod(shape) * self._value_bytes)
        space.output.grow(math.prod(shape) * 4)

        self._preprocess(area, shape)
        engine.enqueue(space.input.address, space.output.address, space.scratch, space.stream)
        size = (window.resized_width, window.resized_height)
        packed = space.input.address  # the engine has finished with it
        self._packer.launch(
            space.output.address, (window.width, window.height), size, packed, space.stream
        )
        if work.as_jpeg and self.encoder and min(size) >= Encoder.MIN_SIDE:
            try:
                return self.encoder.encode(packed, size, space.stream)[np.newaxis], True
            except NvjpegError as error:
                self.give_up_encoder(error)
        bgr: np.ndarray = cupyx.empty_pinned((1, size[1], size[0], 3), np.uint8)
        space.input.download(bgr, space.stream)
        return bgr, False


def open_model(recipe: Recipe, folder: Path, pool: StagingPool, max_batch: int) -> CudaModel:
    if recipe.gives_picture:
        return PictureModel(recipe, folder, pool)
    return BatchModel(recipe, folder, pool, max_batch)


@functools.cache
def _style_workspace() -> _Workspace:
    """One for all styles, since it can reach gigabytes, and at a lower priority than labels."""
    return _Workspace(priority=0)


def _ns_between(start: Any, end: Any) -> int:
    return int(cupy.cuda.get_elapsed_time(start, end) * 1e6)
