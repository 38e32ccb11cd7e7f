"""The back end for an NVIDIA GPU."""

import cupy

from foveate.backends.base import CPU_DECODER, Model, Progress
from foveate.backends.cuda import decoding, probes
from foveate.backends.cuda.engines import libraries
from foveate.backends.cuda.loading import EngineLoader
from foveate.repository.store import StoredModel
from foveate.settings import Settings


class CudaBackend:
    threads = 4  # one in the engine, and the three that keep the decoder busy meanwhile

    def __init__(self, device: str, settings: Settings) -> None:
        choice, gpu = libraries.choose(settings.runtime), probes.describe_gpu()
        probes.check_compiler()
        self.runtime = choice.libraries[0].title
        self.device = f"{device} ({gpu})"
        self.batch_pixels = settings.gpu_megapixels * 10**6 // self.threads
        pool, fallback = decoding.choose(settings.decoder, self.threads, self.batch_pixels)
        self.decoder = next((each.name for each in pool.decoders(False)), CPU_DECODER)
        fallbacks = {"decoder": fallback, "runtime": choice.fallback}
        self.fallbacks = {part: reason for part, reason in fallbacks.items() if reason}
        self._loader = EngineLoader(choice, gpu, pool, settings)

    def load(self, stored: StoredModel, progress: Progress) -> Model:
        return self._loader.load(stored, progress)

    def check_health(self) -> None:
        with self._loader.lock:
            cupy.cuda.runtime.deviceSynchronize()  # an error that has killed the context repeats

    def memory(self) -> tuple[int, int]:
        free, total = cupy.cuda.runtime.memGetInfo()
        return total - free, total
