"""The back end for any CPU. A pool of threads stands where a GPU has its streams."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from weakref import WeakKeyDictionary

from onnxruntime import RunOptions

from foveate.backends.base import CPU_DECODER, Inference, Model, Progress, Work
from foveate.backends.cpu.model import CpuModel
from foveate.backends.cpu.stage import CpuStage
from foveate.images.records import Views
from foveate.repository.store import StoredModel
from foveate.settings import Settings

_FATAL_ONLY = 4
_THREADS = 8  # one for each of the scheduler's slots, so that no batch waits for a thread


class CpuBackend:
    runtime = CpuModel.runtime
    is_open = True

    def __init__(self, device: str, settings: Settings) -> None:
        self.device = device
        wanted = settings.device != "auto"
        self.fallbacks = {} if wanted else {"device": "No NVIDIA GPU is visible: using the CPU"}
        if settings.decoder == "cuda":
            self.fallbacks["decoder"] = "The cuda decoder needs a GPU: using the CPU"
        self._options = WeakKeyDictionary[Work[Inference], RunOptions]()
        self._threads = ThreadPoolExecutor(_THREADS)
        self.stage = CpuStage([] if settings.decoder == "cpu" else [CPU_DECODER], self._threads)

    def load(self, stored: StoredModel, progress: Progress) -> Model:
        progress("loading into ONNX Runtime")
        return CpuModel(stored)

    def submit(self, model: Model, views: Views, as_jpeg: bool) -> Future[Inference]:
        assert isinstance(model, CpuModel)
        options = RunOptions()
        options.log_severity_level = _FATAL_ONLY  # it logs an interruption as an error
        future = self._threads.submit(model.run, views, as_jpeg, options)
        self._options[future] = options
        return future

    def interrupt(self, work: Work[Inference]) -> None:
        self._options[work].terminate = True

    def in_use(self) -> AbstractContextManager[object]:
        return nullcontext()

    def pin(self, fd: int, address: int, size: int) -> Callable[[], None]:
        return lambda: None

    def check_health(self) -> None:
        """A failed run leaves nothing behind."""

    def memory(self) -> None:
        return None
