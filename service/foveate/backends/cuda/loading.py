"""Finds the fastest form of a model that builds and passes its checks."""

from collections.abc import Iterator

import cupy
import numpy as np

from foveate import __version__
from foveate.backends import selfcheck
from foveate.backends.base import Progress
from foveate.backends.cuda import builder, probes
from foveate.backends.cuda.engines.cache import REFERENCE, EngineCache
from foveate.backends.cuda.engines.recipe import Recipe
from foveate.backends.cuda.engines.runtime import Runtime
from foveate.backends.cuda.models import CudaModel, PictureModel, open_model
from foveate.backends.cuda.staging import StagingPool
from foveate.errors import ModelError, Unavailable
from foveate.repository.graph import files, instance_norm
from foveate.repository.manifest import Precision
from foveate.repository.store import StoredModel
from foveate.settings import Settings
from foveate.tasks import Task

_SELF_CHECK_SIDE = 320


class EngineLoader:
    def __init__(self, runtime: Runtime, gpu: str, pool: StagingPool, settings: Settings) -> None:
        self._runtime = runtime
        self._gpu = gpu
        self._pool = pool
        self._settings = settings
        self._cache = EngineCache(settings.cache / "engines")

    def load(self, stored: StoredModel, progress: Progress) -> CudaModel:
        normalizes = instance_norm.has_instance_norm(files.read(stored.graph))
        wish = stored.manifest.instance_norm if normalizes else "native"
        fallbacks: dict[str, str] = {}
        if wish != "native" and (no_plugins := self._runtime.no_plugins):
            if wish == "plugin":
                raise ModelError(f'instance_norm is "plugin", but {no_plugins}')
            fallbacks["instance_norm"] = f"{no_plugins}: using its own InstanceNorm"
            wish = "native"

        for recipe in self._recipes(stored, wish):
            try:
                model = self._open(stored, recipe, progress)
            except ModelError as error:
                failure = error
                if recipe.plugin and wish == "auto":
                    fallbacks["instance_norm"] = f"Using TensorRT's own InstanceNorm: {error}"
                else:
                    fallbacks["precision"] = f"Using FP32, since FP16 failed: {error}"
                continue
            if recipe.plugin:
                fallbacks.pop("instance_norm", None)
            if isinstance(model, PictureModel):
                try:
                    model.encoder = probes.open_encoder()
                except Unavailable as error:
                    model.give_up_encoder(error)
            model.fallbacks |= fallbacks
            model.instance_norm = ("plugin" if recipe.plugin else "native") if normalizes else None
            return model
        raise failure

    def _recipes(self, stored: StoredModel, wish: str) -> Iterator[Recipe]:
        manifest, runtime, paints = stored.manifest, self._runtime, stored.task.gives_picture
        sizes = {min(size, manifest.max_batch or size) for size in self._settings.batch_sizes}
        cuda_version = cupy.cuda.runtime.runtimeGetVersion()
        precisions: list[Precision] = ["fp16", "fp32"] if manifest.precision == "fp16" else ["fp32"]
        for precision in precisions:
            for plugin in {"auto": (True, False), "plugin": (True,), "native": (False,)}[wish]:
                yield Recipe(
                    digest=stored.digest,
                    manifest=manifest,
                    runtime=runtime.name,
                    versions=f"foveate {__version__}, {runtime.title}, CUDA {cuda_version}",
                    gpu=f"{self._gpu}, driver {cupy.cuda.runtime.driverGetVersion()}",
                    precision=precision,
                    plugin=plugin,
                    folded_stem=runtime.slow_on_three_channels and precision == "fp16",
                    batch_sizes=[1] if paints else sorted(sizes),
                    max_side=max(self._settings.max_side, _SELF_CHECK_SIDE) if paints else 0,
                )

    def _open(self, stored: StoredModel, recipe: Recipe, progress: Progress) -> CudaModel:
        log_format = self._settings.log_format
        folder = self._cache.obtain(
            recipe.key, lambda into: builder.build(stored, recipe, into, progress, log_format)
        )
        progress("loading the engines")
        model = open_model(recipe, folder, self._pool)
        with np.load(folder / REFERENCE) as reference:
            expected = list(reference.values())
        try:
            stored.task.compare(_answers(model, stored.task), expected)
        except ModelError:
            self._cache.discard(recipe.key)  # it passed when it was built, so try anew next time
            raise
        return model


def _answers(model: CudaModel, task: Task) -> list[np.ndarray]:
    decoder = model.decoders[0].name if model.decoders else None
    try:
        return selfcheck.answers(model, task, decoder=decoder)
    except Unavailable as error:
        model.fallbacks["decoder"] = f"{error}: what it fails on is decoded on the CPU"
        return selfcheck.answers(model, task)
