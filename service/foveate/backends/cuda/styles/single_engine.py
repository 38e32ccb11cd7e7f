"""Runs any style as one TensorRT engine, which adapts to each new size of picture."""

from pathlib import Path

from foveate.backends.cuda.engines import plugin
from foveate.backends.cuda.engines.engine import Engine
from foveate.backends.cuda.engines.recipe import Recipe
from foveate.backends.cuda.engines.runtime import open_runtime
from foveate.backends.cuda.styles.base import Output, Workspace
from foveate.errors import ModelError
from foveate.images.geometry import Size


class SingleEngine:
    def __init__(self, recipe: Recipe, folder: Path) -> None:
        runtime = open_runtime(recipe.runtime)
        if recipe.plugin:
            plugin.register(runtime)
        self.engine = Engine(runtime, recipe.plan_in(folder))
        self.runtime = runtime.title
        self.takes = recipe.precision

    def enqueue(self, space: Workspace, size: Size) -> Output:
        engine, (width, height) = self.engine, size
        shape = (1, 3, height, width)
        space.stream.synchronize()  # an engine must not be reshaped while it runs
        space.reserve(space.scratch, engine.reshape(shape))
        if engine.output_shape != shape:
            raise ModelError(f"The graph turns a tensor of {shape} into {engine.output_shape}")
        output = space.reserve(space.output, 3 * height * width * 4)
        engine.enqueue(space.planes.address, output, space.scratch, space.stream)
        return Output(output, "fp32", (1, width, height * width))
