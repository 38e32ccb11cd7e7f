"""The back end for an NVIDIA GPU."""

import hashlib
from collections.abc import Iterator

import cupy
import numpy as np

from foveate import __version__
from foveate.backends import selfcheck
from foveate.backends.base import CPU_DECODER, HARDWARE_DECODER, Model, Progress
from foveate.backends.cuda import builder, probes, tensorrt
from foveate.backends.cuda.cache import REFERENCE, EngineCache
from foveate.backends.cuda.lanes import Lanes
from foveate.backends.cuda.models import CudaModel, Stylizer, open_model
from foveate.backends.cuda.nvjpeg import NvjpegError
from foveate.backends.cuda.recipe import Recipe
from foveate.errors import ModelError, Unavailable
from foveate.repository.graph import files, instance_norm
from foveate.repository.manifest import Manifest, Precision
from foveate.repository.store import StoredModel
from foveate.settings import Settings

_SELF_CHECK_SIDE = 320


class CudaBackend:
    runtime = tensorrt.NAME
    lanes = 4  # one in the engine, and the three that keep the decoder busy meanwhile

    def __init__(self, device: str, settings: Settings) -> None:
        self._settings = settings
        self._gpu = probes.describe_gpu()
        self._cache = EngineCache(settings.cache / "engines")
        self.device = f"{device} ({self._gpu})"
        self.fallbacks: dict[str, str] = {}
        probes.check_compiler()
        self.batch_pixels = settings.gpu_megapixels * 10**6 // self.lanes
        self.decoder = CPU_DECODER
        if settings.decoder == "auto":
            try:  # the lanes too: many processes on one card can use up the decoder's states
                for_labels = probes.open_decoder()
                for_styles = probes.open_decoder(interpolate=True)  # a style magnifies colour edges
                self._lanes = Lanes(self.lanes, self.batch_pixels, for_labels, for_styles)
                self.decoder = HARDWARE_DECODER
            except NvjpegError as error:
                self.fallbacks["decoder"] = f"{error}: decoding on the CPU"
        if self.decoder == CPU_DECODER:
            self._lanes = Lanes(self.lanes, self.batch_pixels, decoder=None)

    def load(self, stored: StoredModel, progress: Progress) -> Model:
        """The fastest form of the model that builds and passes its checks."""
        normalizes = instance_norm.has_instance_norm(files.read(stored.graph))
        wish = stored.manifest.instance_norm if normalizes else "native"
        fallbacks: dict[str, str] = {}
        if wish != "native" and tensorrt.NO_PLUGINS:
            if wish == "plugin":
                raise ModelError(f'instance_norm is "plugin", but {tensorrt.NO_PLUGINS}')
            fallbacks["instance_norm"] = f"{tensorrt.NO_PLUGINS}: using its own InstanceNorm"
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
            if isinstance(model, Stylizer):
                try:
                    model.encoder = probes.open_encoder()
                except NvjpegError as error:
                    model.give_up_encoder(error)
            model.fallbacks |= fallbacks
            model.instance_norm = ("plugin" if recipe.plugin else "native") if normalizes else None
            return model
        raise failure

    def check_health(self) -> None:
        cupy.cuda.runtime.deviceSynchronize()  # an error that has killed the context repeats

    def memory(self) -> tuple[int, int]:
        free, total = cupy.cuda.runtime.memGetInfo()
        return total - free, total

    def _recipes(self, stored: StoredModel, wish: str) -> Iterator[Recipe]:
        manifest = stored.manifest
        with stored.graph.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        sizes = {min(size, manifest.max_batch or size) for size in self._settings.batch_sizes}
        classifies = manifest.task == "classify"
        cuda_version = cupy.cuda.runtime.runtimeGetVersion()
        precisions: list[Precision] = ["fp16", "fp32"] if manifest.precision == "fp16" else ["fp32"]
        for precision in precisions:
            for plugin in {"auto": (True, False), "plugin": (True,), "native": (False,)}[wish]:
                yield Recipe(
                    graph_sha256=digest,
                    manifest=manifest,
                    classes=len(stored.labels),
                    versions=f"foveate {__version__}, {self.runtime}, CUDA {cuda_version}",
                    gpu=f"{self._gpu}, driver {cupy.cuda.runtime.driverGetVersion()}",
                    precision=precision,
                    plugin=plugin,
                    folded_stem=tensorrt.SLOW_ON_THREE_CHANNELS and precision == "fp16",
                    batch_sizes=sorted(sizes) if classifies else [1],
                    max_side=0 if classifies else max(self._settings.max_side, _SELF_CHECK_SIDE),
                )

    def _open(self, stored: StoredModel, recipe: Recipe, progress: Progress) -> CudaModel:
        log_format = self._settings.log_format
        folder = self._cache.obtain(
            recipe.key, lambda into: builder.build(stored, recipe, into, progress, log_format)
        )
        progress("loading the engines")
        model = open_model(recipe, folder, self._lanes)
        with np.load(folder / REFERENCE) as reference:
            expected = list(reference.values())
        try:
            selfcheck.compare(self._answers(model, stored.manifest), expected)
        except ModelError:
            self._cache.discard(recipe.key)  # it passed when it was built, so try anew next time
            raise
        return model

    def _answers(self, model: CudaModel, manifest: Manifest) -> list[np.ndarray]:
        try:
            return selfcheck.answers(model, manifest, as_jpeg=self.decoder == HARDWARE_DECODER)
        except Unavailable as error:  # no fault of the engine
            model.fallbacks["decoder"] = f"{error}: what it fails on is decoded on the CPU"
            return selfcheck.answers(model, manifest)
