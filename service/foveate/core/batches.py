"""A job's progress through the loop, and the batches that it joins on the way."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foveate.core.jobs import Job, JobResult, JobStatus
from foveate.core.models import LoadedModel, Shadow


@dataclass(eq=False, slots=True)
class Block:
    """A range of device memory, which holds one batch's pixels until its last job has finished."""

    offset: int
    users: int


class JobState:
    def __init__(self, job: Job, owner: Any = None) -> None:
        self.job = job
        """Its picture has an address in this process."""
        self.owner = owner
        """The loop's caller may keep anything here, such as where the result should go."""
        self.status = JobStatus.DONE
        """Any other status makes the scheduler drop the views that have not begun."""
        self.views_by_model: dict[LoadedModel, list[int]] = {}
        self.views_left = len(job.views)
        self.pixel_bytes = self.scratch_bytes = 0
        self.block: Block | None = None
        self.decoded = b""
        """This is the picture's record, with the address of its pixels on the device."""
        self.pixels: object = None
        """This keeps the pixels alive, on a device that does not put them in the block."""
        self.outputs: list[tuple[Any, ...]] = [()] * len(job.views)
        self.predictions = 0
        self.decode_seconds = 0.0
        self.run_seconds = 0.0, 0.0, 0.0
        """The batches that it was in took this long to preprocess, infer and postprocess."""
        self.stage_seconds: tuple[float, ...] = ()
        self.expected: tuple[Shadow, LoadedModel, np.ndarray] | None = None
        """A shadow's job has the model that answered, and the row that it gave."""

    def finish(self, now: float) -> None:
        """Counts the time that it was in no batch as waiting, and lets go of what it used."""
        queue = max(0, now - self.job.created - self.decode_seconds - sum(self.run_seconds))
        self.stage_seconds = queue, self.job.decode_seconds + self.decode_seconds, *self.run_seconds
        self.views_by_model, self.pixels = {}, None  # or its owner would keep them alive

    def fail(self, status: JobStatus) -> None:
        self.status = self.status or status

    def cancel(self) -> None:
        """Gives the job up. It still gets a result, once the device has let go of it."""
        self.fail(JobStatus.DROPPED)

    def is_wanted(self, now: float) -> bool:
        """Says whether it should go on. It is cancelled if its deadline has passed."""
        if self.job.deadline < now:
            self.cancel()
        return not self.status

    def result(self) -> JobResult:
        if self.status:
            return JobResult(self.job.id, self.status)
        return JobResult(
            self.job.id, self.status, self.outputs, self.stage_seconds, self.predictions
        )


class DecodeBatch(NamedTuple):
    """Jobs whose pictures are decoded together. The offsets point into the device's memory."""

    decoder: str
    slow: bool
    states: list[JobState]
    targets: list[int]
    scratch: list[int]


class RunBatch(NamedTuple):
    """Views that go through one model together. Each is a job and an index into its views."""

    model: LoadedModel
    is_shadow: bool
    views: list[tuple[JobState, int]]
    started: float

    def is_wanted(self, now: float) -> bool:
        """A shadow's deadline is only for its start."""
        return self.is_shadow or any(state.is_wanted(now) for state, _ in self.views)
