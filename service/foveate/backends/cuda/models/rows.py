"""A model that turns views of one size into rows of numbers."""

import bisect
import copy
import functools
import math
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

import cupy
import numpy as np

from foveate.backends.base import Inference
from foveate.backends.cuda import capture, memory
from foveate.backends.cuda.engines import plugin
from foveate.backends.cuda.engines.cuda_graph import CudaGraph, starts_early
from foveate.backends.cuda.engines.engine import Engine
from foveate.backends.cuda.engines.recipe import Recipe
from foveate.backends.cuda.engines.runtime import open_runtime
from foveate.backends.cuda.kernels import Preprocessor
from foveate.backends.cuda.memory import Buffer
from foveate.errors import ModelError, Unavailable
from foveate.images.records import Views

_ABOVE_THE_STYLES = -1


class Slot:
    """Holds the events and the pinned rows of one batch at a time."""

    def __init__(self, max_batch: int, width: int) -> None:
        self.started, self.prepared = cupy.cuda.Event(), cupy.cuda.Event()
        self.finished = cupy.cuda.Event(block=True)  # a wait for it sleeps, and frees the core
        self.rows = memory.pinned(4 * max_batch * width).view(np.float32).reshape(-1, width)


class Running:
    """One batch on its way through an engine."""

    def __init__(self, slot: Slot, count: int, free_slots: list[Slot]) -> None:
        self._slot, self._count, self._free_slots = slot, count, free_slots

    def done(self) -> bool:
        return memory.has_ended(self._slot.finished)

    def result(self) -> Inference:
        slot, milliseconds = self._slot, cupy.cuda.get_elapsed_time
        slot.finished.synchronize()
        inference = Inference(
            slot.rows[: self._count].copy(),
            int(milliseconds(slot.started, slot.prepared) * 1e6),
            int(milliseconds(slot.prepared, slot.finished) * 1e6),
        )
        self._free_slots.append(slot)
        return inference


class BatchModel:
    """Has an engine for each batch size, captured as a CUDA graph. Sizes can join as it serves."""

    slots, gather = 3, 16
    instance_norm: str | None = None

    def __init__(self, recipe: Recipe, folder: Path, max_batch: int) -> None:
        runtime = open_runtime(recipe.runtime)
        if recipe.plugin:
            plugin.register(runtime)
        self.engine = Engine(runtime, recipe.plan_in(folder))
        self.batch_sizes = [recipe.batch]
        self.runtime = runtime.title
        self.precision: str = recipe.precision
        self.fallbacks: dict[str, str] = {}
        self.closed = threading.Event()
        self._preprocessor = Preprocessor(recipe.manifest.input, recipe.precision)
        self._picture_shape = recipe.profile.largest[1:]
        self.engine.reshape(recipe.profile.largest)
        self._width = math.prod(self.engine.output_shape[1:])
        # Batches run in turn on one stream, so they can share its buffers.
        self._stream = cupy.cuda.Stream(non_blocking=True, priority=_ABOVE_THE_STYLES)
        self._queueing = threading.Lock()
        # Graphs point into these, so they have room for every size from the start.
        value_bytes = 2 if recipe.precision == "fp16" else 4
        self._input = Buffer(max_batch * math.prod(self._picture_shape) * value_bytes)
        self._output, self._scratch = Buffer(max_batch * self._width * 4), Buffer(256)
        self._new_slot = functools.partial(Slot, max_batch, self._width)
        self._free_slots = [self._new_slot() for _ in range(self.slots + 1)]  # one for checks
        self._launches = {recipe.batch: self._capture(recipe)}

    def submit(self, views: Views) -> Running:
        """Queues a batch, and does not wait for it."""
        count, sizes, stream = len(views), self.batch_sizes, self._stream
        with self._queueing:
            slot = self._free_slots.pop() if self._free_slots else self._new_slot()
            slot.started.record(stream)
            shape = (count, *self._picture_shape)
            self._preprocessor.launch(views, shape, self._input.address, stream)
            slot.prepared.record(stream)
            self._launches[sizes[bisect.bisect_left(sizes, count)]]()
            self._output.download(slot.rows[:count], stream)
            slot.finished.record(stream)
        return Running(slot, count, self._free_slots)

    def run(self, views: Views, as_jpeg: bool = False) -> Inference:
        return self.submit(views).result()

    def twin_with(self, recipe: Recipe, folder: Path) -> Self:
        """Gives a copy that runs only this further engine, to be checked before it serves."""
        twin = copy.copy(self)
        twin.engine = Engine(open_runtime(recipe.runtime), recipe.plan_in(folder))
        twin.batch_sizes, twin.fallbacks = [recipe.batch], {}
        twin._launches = {recipe.batch: twin._capture(recipe)}
        return twin

    def adopt(self, twin: Self) -> None:
        self._scratch = twin._scratch
        # Each is replaced, never changed, and a size is offered last: other threads read them.
        self.fallbacks = self.fallbacks | twin.fallbacks
        self._launches = self._launches | twin._launches
        self.batch_sizes = sorted(self._launches)

    def close(self) -> None:
        self.closed.set()
        with capture.shared():  # freeing memory would spoil another model's capture
            del self.engine, self._input, self._output, self._scratch, self._stream
            self._launches, self._free_slots = {}, []

    def _capture(self, recipe: Recipe) -> Callable[[], None]:
        """Gives the function that queues a run of `engine`."""
        engine, stream = self.engine, self._stream
        if (needed := engine.reshape(recipe.profile.largest)) > self._scratch.size:
            self._scratch = Buffer(needed)  # earlier graphs keep the one that they point into
        if engine.output_shape != (recipe.batch, self._width):
            raise ModelError(f"A batch of {recipe.batch} gives a tensor of {engine.output_shape}")
        enqueue = functools.partial(
            engine.enqueue, self._input.address, self._output.address, self._scratch, stream
        )
        with self._queueing:
            enqueue()  # a first run does set-up that can't be captured
        stream.synchronize()
        try:
            with capture.alone():
                return functools.partial(CudaGraph(enqueue, stream).launch, stream)
        except Unavailable as error:
            if starts_early():
                raise ModelError(
                    f"{error}, and without one this GPU can give wrong answers. Use --device cpu"
                ) from None
            self.fallbacks["cuda_graph"] = f"{error}: launching its kernels one by one"
            return enqueue
