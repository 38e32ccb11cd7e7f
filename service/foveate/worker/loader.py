"""Keeps a worker's loaded models in step with the wanted ones, and its status told."""

import logging
import math
import time

from foveate import heap
from foveate.backends.base import Backend
from foveate.channel.messages import ModelKey, ModelStatus, WorkerStatus
from foveate.channel.state import SharedState
from foveate.errors import SetupError, one_line
from foveate.metrics import Metrics
from foveate.repository.store import Store
from foveate.settings import Settings
from foveate.tasks import TASKS
from foveate.worker.intake import Intake, LoadedModel

_POLL_SECONDS = 0.1
_WORKER_PARTS = ("device", "decoder")
_MODEL_PARTS = ("decoder", "precision", "instance_norm", "encoder")

log = logging.getLogger(__name__)


class Loader:
    def __init__(
        self,
        backend: Backend,
        intake: Intake,
        settings: Settings,
        state: SharedState,
        metrics: Metrics,
    ) -> None:
        self.status = WorkerStatus(
            device=backend.device,
            runtime=backend.runtime,
            decoder=backend.decoder,
            fallbacks=backend.fallbacks,
        )
        self.ready = False
        """True once any model has loaded."""
        self._backend = backend
        self._intake = intake
        self._settings = settings
        self._store = Store(settings.models)
        self._state = state
        self._metrics = metrics
        self._answered: dict[str, str] = {}
        self._retiring: dict[int, float] = {}

    def serve(self) -> None:
        """Raises SetupError if none of the first models can be used."""
        self._report_fallbacks("", self.status.fallbacks)
        while self._step():
            pass
        if self.status.models and not self.ready:
            causes = (f"{model.name}: {model.detail}" for model in self.status.models.values())
            raise SetupError(f"No model can be served. {' '.join(causes)}")
        self.ready = True
        while True:
            if not self._step():
                time.sleep(_POLL_SECONDS)

    def _step(self) -> bool:
        """Loads the most urgent model, and says whether there was one."""
        wanted = self._state.wanted()
        for name in self.status.models.keys() - wanted.keys():
            log.info("%s: unloaded", name)
            self._answered.pop(name, None)
            self._replace(name, None)
        for model_id, when in list(self._retiring.items()):
            if when < time.monotonic():
                del self._retiring[model_id], self._intake.models[model_id]
        self._notice_new_fallbacks()

        due = [name for name, request in wanted.items() if self._answered.get(name) != request]
        for name in due:
            if name not in self.status.models:
                self._replace(name, ModelStatus(name=name, task=self._store.task_of(name)))
        if due:
            name = min(due, key=self._urgency)
            self._answered[name] = wanted[name]
            self._load(name, wanted[name])
            heap.trim()  # loading makes and drops several copies of the weights
        return bool(due)

    def _notice_new_fallbacks(self) -> None:
        for name, status in list(self.status.models.items()):
            loaded = status.key and self._intake.models.get(status.key.id)
            if loaded and (fallbacks := loaded.model.fallbacks) != status.fallbacks:
                self._report_fallbacks(name, fallbacks)
                self._replace(name, status.model_copy(update={"fallbacks": fallbacks}))

    def _urgency(self, name: str) -> tuple[bool, bool, str]:
        task = self.status.models[name].task
        return name != self._settings.default_model, bool(task and TASKS[task].gives_picture), name

    def _load(self, name: str, request: str) -> None:
        current = self.status.models[name]

        def progress(step: str) -> None:
            log.info("%s: %s", name, step)
            if current.state != "ready":
                update = {"state": "loading", "detail": step}
                self._replace(name, current.model_copy(update=update))

        try:
            stored = self._store.open(name)
            key = ModelKey(name, stored.version, stored.digest)
            model = self._backend.load(stored, progress)
        except Exception as error:
            self._backend.check_health()
            cause = one_line(error)
            log.error("%s: %s", name, cause, exc_info=not isinstance(error, SetupError))
            # A model that fails to load again goes on serving as it was.
            state = "ready" if current.state == "ready" else "failed"
            update = {"request": request, "state": state, "detail": cause}
            self._replace(name, current.model_copy(update=update))
            return
        status = ModelStatus(
            name=name,
            task=stored.manifest.task,
            request=request,
            state="ready",
            key=key,
            input=stored.manifest.input,
            output=stored.manifest.output,
            labels=stored.labels,
            decoders=model.decoders,
            precision=model.precision,
            instance_norm=model.instance_norm,
            fallbacks=model.fallbacks,
        )
        self._retiring.pop(key.id, None)
        self._intake.models[key.id] = LoadedModel(key, model, stored.task)
        self._report_fallbacks(name, model.fallbacks)
        self._replace(name, status)
        self.ready = True
        log.info("%s: ready in %s", name, model.precision)

    def _replace(self, name: str, status: ModelStatus | None) -> None:
        old = self.status.models.pop(name, None)
        if old and old.key and old.key != (status and status.key):
            # Requests that have already chosen it may still arrive.
            self._retiring[old.key.id] = time.monotonic() + self._settings.request_timeout
        if status:
            self.status.models[name] = status
        # A series can't be taken back from the other processes, so an unloaded model's is NaN.
        self._metrics.model_ready(name).set(status.state == "ready" if status else math.nan)
        self._intake.announce(self.status.model_dump_json().encode())

    def _report_fallbacks(self, model: str, fallbacks: dict[str, str]) -> None:
        for part in _MODEL_PARTS if model else _WORKER_PARTS:
            self._metrics.fallback(part, model).set(part in fallbacks)
        for reason in fallbacks.values():
            log.warning("%s", f"{model}: {reason}" if model else reason)
