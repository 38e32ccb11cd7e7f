"""The back end for an NVIDIA GPU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

import cupy

from foveate.backends.base import Inference, Model, Progress, Work
from foveate.backends.cuda import capture, decoding, probes
from foveate.backends.cuda.engines import libraries
from foveate.backends.cuda.helpers import Helpers
from foveate.backends.cuda.loading import EngineLoader
from foveate.backends.cuda.models.rows import BatchModel
from foveate.backends.cuda.pinning import PinnedRange
from foveate.backends.cuda.stage import CudaStage
from foveate.images.records import Views
from foveate.repository.store import StoredModel
from foveate.settings import Settings

_STYLE_THREADS = 4


class CudaBackend:
    def __init__(self, device: str, settings: Settings) -> None:
        """The decoders open in the background, so that a first build need not wait for them."""
        helper = ThreadPoolExecutor(1)
        choosing = helper.submit(libraries.choose, settings.runtime)
        with capture.shared():
            gpu = probes.describe_gpu()
            probes.check_compiler()
        choice = choosing.result()
        self.runtime = choice.libraries[0].title
        self.device = f"{device} ({gpu})"
        self._fallbacks = {"runtime": choice.fallback}
        self._style_threads = Helpers(_STYLE_THREADS)
        memory_bytes = 3 * settings.gpu_megapixels * 10**6
        self._opening = opening = helper.submit(decoding.open_stage, settings.decoder, memory_bytes)
        self._loader = EngineLoader(choice, gpu, lambda: opening.result()[0], settings)
        helper.shutdown(wait=False)

    @property
    def is_open(self) -> bool:
        return self._opening.done()

    @property
    def stage(self) -> CudaStage:
        return self._opening.result()[0]

    @property
    def fallbacks(self) -> dict[str, str]:
        reasons = {"decoder": self._opening.result()[1]} | self._fallbacks
        return {part: reason for part, reason in reasons.items() if reason}

    def load(self, stored: StoredModel, progress: Progress) -> Model:
        return self._loader.load(stored, progress)

    def submit(self, model: Model, views: Views, as_jpeg: bool) -> Work[Inference]:
        if isinstance(model, BatchModel):
            return model.submit(views)
        # A style may grow its buffers, and its JPEG encoder waits for the GPU.
        return self._style_threads.submit(model.run, views, as_jpeg)

    def interrupt(self, work: Work[Inference]) -> None:
        """A GPU can't take work back, and soon finishes it."""

    def in_use(self) -> AbstractContextManager[object]:
        cupy.cuda.runtime.setDevice(0)  # a new thread has no CUDA context yet
        return capture.shared()

    def pin(self, fd: int, address: int, size: int) -> Callable[[], None]:
        """Spares the worker a copy of each picture."""
        with self.in_use():
            try:
                pinned = PinnedRange(fd, address, size)
            except cupy.cuda.runtime.CUDARuntimeError as error:
                reason = f"Can't lock shared memory ({error}): copying each picture once more"
                self._fallbacks = self._fallbacks | {"pinning": reason}
                return lambda: None

        def unpin() -> None:
            with self.in_use():
                pinned.close()

        return unpin

    def check_health(self) -> None:
        with self.in_use():
            cupy.cuda.runtime.deviceSynchronize()  # an error that has killed the context repeats

    def memory(self) -> tuple[int, int]:
        free, total = cupy.cuda.runtime.memGetInfo()
        return total - free, total
