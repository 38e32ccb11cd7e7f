"""One way of building one of a model's engines."""

import hashlib
from pathlib import Path

import onnx
from pydantic import BaseModel

from foveate.backends.cuda.engines.libraries import OWN_KERNELS
from foveate.backends.cuda.engines.plans import Profile
from foveate.repository.graph import instance_norm, quantized, stem
from foveate.repository.graph.half import to_half
from foveate.repository.manifest import Manifest, Precision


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
    batch: int
    max_side: int

    @property
    def key(self) -> str:
        return _short_hash(self.model_dump_json())

    @property
    def timings_key(self) -> str:
        """All models share the timings of one GPU and one set of libraries."""
        return _short_hash(f"{self.versions}, {self.gpu}")

    @property
    def has_engine(self) -> bool:
        """A style that our own kernels run has none, and its plan is its normalized graph."""
        return self.runtime != OWN_KERNELS.name

    @property
    def title(self) -> str:
        if not self.has_engine:
            return "foveate's kernels for its layers"
        batches = "" if self.manifest.is_style else f" for batches of {self.batch}"
        return f"{self.precision} engine{batches} with {self.runtime}"

    @property
    def profile(self) -> Profile:
        spec, window = self.manifest.input, self.manifest.signature().window
        if size := spec.size:
            shape = (self.batch, spec.planes, size[1], size[0])
            return Profile(shape, shape, shape)
        least, side = (window((each, each), each).width for each in (1, self.max_side))
        usual = window((1920, 1080), self.max_side)
        return Profile((1, 3, least, least), (1, 3, usual.height, usual.width), (1, 3, side, side))

    def plan_in(self, folder: Path) -> Path:
        return folder / f"batch-{self.batch}.plan"

    def prepare(self, normalized: onnx.ModelProto) -> onnx.ModelProto:
        """The graph that TensorRT is given. It uses up `normalized`."""
        graph = normalized
        quantized.to_float(graph)
        if self.folded_stem and (size := self.manifest.input.size):
            stem.fold_stride(graph, size)
        if self.precision == "fp16":
            graph = to_half(
                graph,
                wide_statistics=not self.plugin,  # ours are FP32 already
                wide_first_convolution=self.manifest.is_style,
            )
        if self.plugin:
            instance_norm.use_plugin(graph)
        return graph


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
