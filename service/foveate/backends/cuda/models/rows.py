"""A model that turns views of one size into rows of numbers."""

import bisect
import copy
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Self

import cupyx
import numpy as np

from foveate.backends.cuda.budget import Budget
from foveate.backends.cuda.engines.cuda_graph import CudaGraph, starts_early
from foveate.backends.cuda.engines.engine import Engine
from foveate.backends.cuda.engines.recipe import Recipe
from foveate.backends.cuda.engines.runtime import open_runtime
from foveate.backends.cuda.memory import Buffer
from foveate.backends.cuda.models.base import CudaModel, Workspace
from foveate.errors import ModelError, Unavailable
from foveate.images.records import Views


class BatchModel(CudaModel):
    """An engine for each batch size, replayed as a CUDA graph. Sizes can join while it serves."""

    def __init__(self, recipe: Recipe, folder: Path, budget: Budget, max_batch: int) -> None:
        super().__init__(recipe, folder, budget)
        self._space = space = Workspace(priority=-1)
        self._picture_shape = recipe.profile.largest[1:]
        self.engine.reshape(recipe.profile.largest)
        self._width = math.prod(self.engine.output_shape[1:])
        # Graphs point into these, so they have room for every size from the start.
        space.input.grow(max_batch * math.prod(self._picture_shape) * self._value_bytes)
        space.output.grow(max_batch * self._width * 4)
        self._launches = {recipe.batch: self._capture(recipe)}

    def twin_with(self, recipe: Recipe, folder: Path) -> Self:
        """A twin that runs only this further engine, so that it is checked before it serves."""
        twin = copy.copy(self)
        twin.engine = Engine(open_runtime(recipe.runtime), recipe.plan_in(folder))
        twin.batch_sizes, twin.fallbacks = [recipe.batch], {}
        twin._launches = {recipe.batch: twin._capture(recipe)}
        return twin

    def adopt(self, twin: Self) -> None:
        # Each is replaced, never changed, and a size is offered last: other threads read them.
        self.fallbacks = self.fallbacks | twin.fallbacks
        self._launches = self._launches | twin._launches
        self.batch_sizes = sorted(self._launches)

    def _free(self) -> None:
        super()._free()
        self._launches = {}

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
            with self._budget.all():
                return functools.partial(CudaGraph(enqueue, space.stream).launch, space.stream)
        except Unavailable as error:
            if starts_early():
                raise ModelError(
                    f"{error}, and without one this GPU can give wrong answers. Use --device cpu"
                ) from None
            self.fallbacks["cuda_graph"] = f"{error}: launching its kernels one by one"
            return enqueue

    def _enqueue(self, views: Views, as_jpeg: bool) -> tuple[np.ndarray, bool]:
        count, sizes = len(views), self.batch_sizes
        self._preprocess(views, (count, *self._picture_shape))
        self._launches[sizes[bisect.bisect_left(sizes, count)]]()
        rows: np.ndarray = cupyx.empty_pinned((count, self._width), np.float32)
        self._space.output.download(rows, self._space.stream)
        return rows, False
