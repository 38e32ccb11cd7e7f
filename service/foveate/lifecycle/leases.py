"""Keeps a model loaded for as long as a front end may still send a job for it.

A front end holds a shared lock on one byte for each model of each worker. The kernel drops the
locks of a process that dies.
"""

import fcntl
import os

from foveate.channel.link import Link
from foveate.channel.state import SharedState
from foveate.channel.status import VersionStatus
from foveate.channel.wait import WaitEstimator
from foveate.core.models import ModelKey


class ServedModel:
    """Stands for one version that is ready on one worker. It is leased while it has users."""

    def __init__(
        self, state: SharedState, link: Link, pid: int, status: VersionStatus, queue: WaitEstimator
    ) -> None:
        self.link, self.estimator = link, queue
        self.key, self.id = status.key, status.key.id
        self.name, self.version = status.key.name, status.key.version
        self.signature = status.manifest.signature(status.labels)
        self.users = 0
        self.last_job_seconds = 0.0
        """The worker took this long to answer this front end's latest job."""
        self._fd, self._byte = state.fds["leases"], self.id + pid

    def enter(self) -> None:
        if not self.users:
            fcntl.lockf(self._fd, fcntl.LOCK_SH, 1, self._byte)
        self.users += 1

    def leave(self) -> None:
        self.users -= 1
        if not self.users:
            fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, self._byte)


class ResolvedModels:
    """Holds the models that one request has resolved. Asking again gives it the same ones."""

    def __init__(self) -> None:
        self.by_key: dict[object, list[ServedModel]] = {}
        self.last: list[ServedModel] = []
        self.name = ""
        """The request meant this one model, even if it could not be had."""

    def keep(self, key: object, models: list[ServedModel]) -> None:
        self.by_key[key] = models
        for model in models:
            model.enter()

    def recall(self, key: object) -> list[ServedModel]:
        self.last = self.by_key[key]
        self.name = self.last[0].name if len(self.last) == 1 else ""
        return self.last

    def release(self) -> None:
        for models in self.by_key.values():
            for model in models:
                model.leave()
        self.by_key.clear()


def is_leased(state: SharedState, key: ModelKey) -> bool:
    """Says whether any front end holds this worker's copy of a model."""
    fd, byte = state.fds["leases"], key.id + os.getpid()
    try:
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):
        return True
    fcntl.lockf(fd, fcntl.LOCK_UN, 1, byte)
    return False
