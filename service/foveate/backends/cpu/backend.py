"""The back end for any CPU."""

from collections.abc import Callable

from foveate.backends.base import Model, Progress
from foveate.backends.cpu.model import CpuModel
from foveate.backends.cpu.stage import LIMITS, CpuStage
from foveate.images.records import MAX_PIXELS
from foveate.repository.store import StoredModel
from foveate.settings import Settings
from foveate.system import heap


class CpuBackend:
    runtime = CpuModel.runtime
    threads = 2  # one resizes while the other infers
    max_gap = 0.0  # its work is done outside Python's lock
    batch_pixels = MAX_PIXELS
    is_open = True

    def __init__(self, device: str, settings: Settings) -> None:
        heap.share_between_threads()
        self.device = device
        wanted = settings.device != "auto"
        self.fallbacks = {} if wanted else {"device": "No NVIDIA GPU is visible: using the CPU"}
        if settings.decoder in ("cuda", "hardware"):
            self.fallbacks["decoder"] = f"The {settings.decoder} decoder needs a GPU: using the CPU"
        self.stage = CpuStage([] if settings.decoder == "cpu" else [LIMITS])

    def load(self, stored: StoredModel, progress: Progress) -> Model:
        progress("loading into ONNX Runtime")
        return CpuModel(stored)

    def pin(self, fd: int, address: int, size: int) -> Callable[[], None]:
        return lambda: None

    def check_health(self) -> None:
        """A failed run leaves nothing behind."""

    def memory(self) -> None:
        return None
