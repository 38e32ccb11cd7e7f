"""Opens a cached build as a model: one that takes batches, or a style in either of its ways."""

from pathlib import Path

from foveate.backends.cuda.engines.recipe import Recipe
from foveate.backends.cuda.models.pictures import PictureModel
from foveate.backends.cuda.models.rows import BatchModel
from foveate.backends.cuda.styles.layered import LayeredNet
from foveate.backends.cuda.styles.single_engine import SingleEngine
from foveate.repository.graph import files
from foveate.repository.graph.layers import read_layers

GpuModel = BatchModel | PictureModel


def open_model(recipe: Recipe, folder: Path, max_batch: int) -> GpuModel:
    if not recipe.manifest.is_style:
        return BatchModel(recipe, folder, max_batch)
    if recipe.has_engine:
        return PictureModel(recipe, SingleEngine(recipe, folder))
    layers = read_layers(files.read(recipe.plan_in(folder)), recipe.manifest)
    return PictureModel(recipe, LayeredNet(layers))
