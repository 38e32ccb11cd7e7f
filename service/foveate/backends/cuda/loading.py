"""Finds the fastest form of a model that builds and passes its checks."""

import functools
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import cupy

from foveate import __version__
from foveate.backends import selfcheck
from foveate.backends.base import Progress
from foveate.backends.cuda import builder, capture
from foveate.backends.cuda.engines import libraries
from foveate.backends.cuda.engines.attempts import Attempt, Attempts
from foveate.backends.cuda.engines.cache import EngineCache
from foveate.backends.cuda.engines.recipe import Recipe
from foveate.backends.cuda.engines.sizes import OtherSizes, build_order
from foveate.backends.cuda.models.opening import GpuModel, open_model
from foveate.backends.cuda.models.pictures import PictureModel
from foveate.backends.cuda.models.rows import BatchModel
from foveate.backends.cuda.stage import CudaStage
from foveate.errors import ModelError
from foveate.repository.checks import Checked
from foveate.repository.graph import files, instance_norm
from foveate.repository.graph.layers import OtherFamily, read_layers
from foveate.repository.graph.normalize import normalize
from foveate.repository.store import StoredModel
from foveate.settings import MIB, Settings

_SELF_CHECK_SIDE = 320

log = logging.getLogger(__name__)


def _with_own_kernels(
    choice: libraries.Preference, stored: StoredModel
) -> tuple[libraries.Preference, str]:
    """Puts our kernels first if they can run this style, and otherwise says why they can't."""
    try:
        read_layers(normalize(files.read(stored.graph), stored.manifest), stored.manifest)
    except OtherFamily as error:
        return choice, f"Using one engine for every size, since {error}."
    return choice._replace(libraries=[libraries.OWN_KERNELS, *choice.libraries]), ""


class EngineLoader:
    def __init__(
        self,
        choice: libraries.Preference,
        gpu: str,
        wait_for_stage: Callable[[], CudaStage],
        settings: Settings,
    ) -> None:
        self._choice = choice
        self._gpu = gpu
        self._wait_for_stage = wait_for_stage
        self._settings = settings
        self._cache = EngineCache(settings.cache / "engines", settings.cache_mib * MIB)
        self._build = functools.partial(builder.build, timings=settings.cache / "timings")

    def load(self, stored: StoredModel, progress: Progress) -> GpuModel:
        """Returns once one engine has passed. Batch sizes that are not cached follow later."""
        manifest = stored.manifest
        normalizes = instance_norm.has_instance_norm(files.read(stored.graph))
        sizes = [1] if manifest.is_style else self._settings.batch_sizes
        first, *others = sizes = build_order(sizes, manifest.max_batch)

        def open(attempt: Attempt, batch: int = first) -> tuple[GpuModel, Recipe, Checked]:
            libraries.check_can_join(attempt.library.name)
            recipe = self._recipe(stored, attempt, batch)
            build = functools.partial(self._build, stored, recipe, progress=progress)
            with self._cache.use(recipe.key, build) as folder:
                expected = builder.read_reference(folder)
                if expected.unbatchable and batch > 1:
                    return open(attempt, 1)
                progress("loading the engines")
                with capture.opening:
                    model = open_model(recipe, folder, max(sizes))
            self._check(model, stored, recipe, expected)
            return model, recipe, expected

        asked = manifest.instance_norm if normalizes else "native"
        choice, unfit = self._choice, ""
        if asked != "native" and manifest.precision == "fp16" and manifest.is_style:
            choice, unfit = _with_own_kernels(choice, stored)
        attempts = Attempts(manifest.precision, asked, open)
        (model, recipe, expected), fallbacks = attempts.first_that_works(choice)
        if unfit:
            fallbacks["instance_norm"] = f"{unfit} {fallbacks.get('instance_norm', '')}".strip()
        model.fallbacks = model.fallbacks | fallbacks
        model.instance_norm = ("plugin" if recipe.plugin else "native") if normalizes else None
        if expected.unbatchable:
            model.fallbacks["batching"] = expected.unbatchable
        elif isinstance(model, BatchModel):
            self._add_sizes(model, stored, recipe, others, expected)
        elif isinstance(model, PictureModel):
            model.open_encoders()
        return model

    def _recipe(self, stored: StoredModel, attempt: Attempt, batch: int) -> Recipe:
        library, cuda = attempt.library, cupy.cuda.runtime
        max_side = max(self._settings.max_side, _SELF_CHECK_SIDE)
        return Recipe(
            digest=stored.digest,
            manifest=stored.manifest,
            runtime=library.name,
            versions=f"foveate {__version__}, {library.title}, CUDA {cuda.runtimeGetVersion()}",
            gpu=f"{self._gpu}, driver {cuda.driverGetVersion()}",
            precision=attempt.precision,
            plugin=attempt.plugin,
            folded_stem=library.slow_on_three_channels and attempt.precision == "fp16",
            batch=batch,
            max_side=max_side if stored.manifest.is_style else 0,
        )

    def _add_sizes(
        self,
        model: BatchModel,
        stored: StoredModel,
        first: Recipe,
        sizes: Sequence[int],
        expected: Checked,
    ) -> None:
        """Gives the model its other batch sizes, in the background if they are not cached.

        No function here may hold `model`, or the background thread would keep it alive.
        """
        recipes = {size: first.model_copy(update={"batch": size}) for size in sizes}
        closed = model.closed

        def entry(size: int) -> AbstractContextManager[Path]:
            def fill(into: Path) -> None:
                builder.write_reference(into, expected)
                progress = functools.partial(log.info, "%s: %s", stored.name)
                self._build(stored, recipes[size], into, progress=progress, cancel=closed)

            return self._cache.use(recipes[size].key, fill)

        def build(size: int) -> None:
            with entry(size):
                pass

        def add(target: BatchModel, size: int) -> None:
            with entry(size) as folder, capture.opening:
                cupy.cuda.runtime.setDevice(0)  # a new thread has no CUDA context yet
                twin = target.twin_with(recipes[size], folder)
            self._check(twin, stored, recipes[size], expected)
            target.adopt(twin)

        others = OtherSizes(model, sizes, build, add, closed)
        others.start(lambda size: self._cache.holds(recipes[size].key))

    def _check(
        self, model: GpuModel, stored: StoredModel, recipe: Recipe, expected: Checked
    ) -> None:
        got = selfcheck.answers(model, stored.signature, self._wait_for_stage(), recipe.batch)
        try:
            stored.signature.compare(got, expected.outputs)
        except ModelError:
            self._cache.discard(recipe.key)  # it passed when it was built, so try anew next time
            raise
