"""Loads one model on this process's device, and turns the core's loop on a thread."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from foveate.backends import devices
from foveate.backends.cuda.engines import sizes
from foveate.core.batches import JobState
from foveate.core.jobs import Job
from foveate.core.loop import Loop
from foveate.core.models import LoadedModel, ModelKey
from foveate.errors import DeviceLost, SetupError, one_line
from foveate.repository.store import StoredModel
from foveate.settings import Settings

MODEL_ID = 0
_POLL_SECONDS = 0.05

log = logging.getLogger(__name__)


class _Waiter:
    def __init__(self, jobs: int) -> None:
        self.jobs_left, self.done = jobs, threading.Event()


class Runner:
    def __init__(self, stored: StoredModel, settings: Settings) -> None:
        """Returns when every engine is built, so that no child process is left."""
        self.backend = devices.open_backend(_own_device(settings.device), settings)
        self.model = self.backend.load(stored, partial(log.info, "%s: %s", stored.name))
        try:
            while sizes.BUILDING in self.model.fallbacks.get(sizes.PART, ""):
                time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            self.model.close()
            raise
        for reason in self.fallbacks.values():
            log.warning("%s", reason)
        key = ModelKey(stored.name, stored.version, stored.digest)
        # A loop that spins would keep Python's lock from the caller.
        calm = settings.model_copy(update={"spin_ms": 0})
        self._loop = Loop(self.backend, {MODEL_ID: LoadedModel(key, self.model, stored)}, calm)
        self._arrivals: deque[list[JobState]] = deque()
        self._closing = False
        self.failure: Exception | None = None
        self._thread = threading.Thread(target=self._turn, name="foveate-loop", daemon=True)
        self._thread.start()

    @property
    def fallbacks(self) -> dict[str, str]:
        return self.backend.fallbacks | self.model.fallbacks

    def run(self, jobs: Sequence[Job], is_unwanted: Callable[[], bool]) -> list[JobState]:
        """Waits until the device has let go of every job. Any thread may call this."""
        waiter = _Waiter(len(jobs))
        states = [JobState(job, waiter) for job in jobs]
        self._arrivals.append(states)
        self._loop.wake()
        while states and not waiter.done.wait(_POLL_SECONDS):
            if self.failure:
                raise DeviceLost(
                    f"The device has failed ({one_line(self.failure)}). Start the program again."
                ) from self.failure
            for state in states if is_unwanted() else ():
                state.cancel()
        return states

    def close(self) -> None:
        """No thread may be in `run`."""
        self._closing = True
        self._loop.wake()
        self._thread.join()
        if not self.failure:
            self.model.close()

    def _turn(self) -> None:
        try:
            while not self._closing:
                batches = [self._arrivals.popleft() for _ in range(len(self._arrivals))]
                for state in self._loop.step([state for batch in batches for state in batch]):
                    state.owner.jobs_left -= 1
                    if not state.owner.jobs_left:
                        state.owner.done.set()
                self._loop.wait()
        except Exception as error:
            self.failure = error


def _own_device(setting: str) -> str:
    """Only a variable of the whole process can choose another GPU, and the host owns those."""
    device, *others = devices.resolve(setting)
    if others or (device.startswith("cuda") and device != "cuda:0"):
        raise SetupError(
            f"A Predictor runs on the first GPU that its process sees, and not on {setting}. "
            "Choose the GPU with CUDA_VISIBLE_DEVICES, and start a process for each."
        )
    return device
