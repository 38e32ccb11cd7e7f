"""One way of building a model's engines."""

import hashlib
from pathlib import Path

import onnx
from pydantic import BaseModel

from foveate.backends.cuda.engines.plans import Profile
from foveate.images.geometry import STYLE_MIN_SIDE, fit_and_pad
from foveate.repository.graph import instance_norm, stem
from foveate.repository.graph.half import to_half
from foveate.repository.manifest import Manifest, Precision
from foveate.tasks import TASKS


class Recipe(BaseModel):
    """Holds all that an engine depends on, and so is its key in the cache."""

    digest: str
    manifest: Manifest
    runtime: str
    versions: str
    gpu: str
    precision: Precision
    plugin: bool
    folded_stem: bool
    batch_sizes: list[int]
    max_side: int

    @property
    def key(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:20]

    @property
    def gives_picture(self) -> bool:
        return TASKS[self.manifest.task].gives_picture

    @property
    def profiles(self) -> dict[int, Profile]:
        """One engine for each batch size."""
        if size := self.manifest.input.size:
            shapes = [(batch, 3, size[1], size[0]) for batch in self.batch_sizes]
            return {shape[0]: Profile(shape, shape, shape) for shape in shapes}
        side = fit_and_pad((self.max_side, self.max_side), self.max_side).width
        usual = (1, 3, min(side, 1080), min(side, 1920))
        return {1: Profile((1, 3, STYLE_MIN_SIDE, STYLE_MIN_SIDE), usual, (1, 3, side, side))}

    def prepare(self, normalized: onnx.ModelProto) -> onnx.ModelProto:
        graph = normalized
        if self.folded_stem and (size := self.manifest.input.size):
            stem.fold_stride(graph, size)
        if self.precision == "fp16":
            graph = to_half(
                graph,
                wide_statistics=not self.plugin,  # ours are FP32 already
                wide_first_convolution=self.gives_picture,
            )
        if self.plugin:
            instance_norm.use_plugin(graph)
        return graph


def plan_path(folder: Path, batch: int) -> Path:
    return folder / f"batch-{batch}.plan"
