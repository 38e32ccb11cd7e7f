"""The back end for an NVIDIA GPU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cupy

from foveate.backends.base import Model, Progress
from foveate.backends.cuda import decoding, probes
from foveate.backends.cuda.engines import libraries
from foveate.backends.cuda.loading import EngineLoader
from foveate.backends.cuda.pinning import PinnedRange
from foveate.backends.cuda.stage import CudaStage
from foveate.repository.store import StoredModel
from foveate.settings import Settings


class CudaBackend:
    threads = 4  # one in the engine, and the three that keep the decoder busy meanwhile
    max_gap = 0.015

    def __init__(self, device: str, settings: Settings) -> None:
        """The decoders open in the background, so that a first build need not wait for them."""
        helper = ThreadPoolExecutor(1)
        choosing = helper.submit(libraries.choose, settings.runtime)
        gpu = probes.describe_gpu()
        probes.check_compiler()
        choice = choosing.result()
        self.runtime = choice.libraries[0].title
        self.device = f"{device} ({gpu})"
        self.batch_pixels = settings.gpu_megapixels * 10**6 // self.threads
        self._fallbacks = {"runtime": choice.fallback}
        self._opening = opening = helper.submit(
            decoding.open_stage, settings.decoder, settings.gpu_megapixels * 10**6
        )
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

    def pin(self, fd: int, address: int, size: int) -> Callable[[], None]:
        """Spares the worker a copy of each picture."""
        # Either keeps a capture out. A wait for the stage would hide a first build's progress.
        with self.stage.budget.part() if self.is_open else self._loader.lock:
            cupy.cuda.runtime.setDevice(0)
            try:
                pinned = PinnedRange(fd, address, size)
            except cupy.cuda.runtime.CUDARuntimeError as error:
                reason = f"Can't lock shared memory ({error}): copying each picture once more"
                self._fallbacks = self._fallbacks | {"pinning": reason}
                return lambda: None

        def unpin() -> None:
            with self.stage.budget.part():
                pinned.close()

        return unpin

    def check_health(self) -> None:
        with self._loader.lock:
            cupy.cuda.runtime.deviceSynchronize()  # an error that has killed the context repeats

    def memory(self) -> tuple[int, int]:
        free, total = cupy.cuda.runtime.memGetInfo()
        return total - free, total
