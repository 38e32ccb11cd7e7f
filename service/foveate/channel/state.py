"""What one service's processes share, and what outlives each of them."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from foveate.series import REGION_BYTES


class SharedState(BaseModel):
    """Memory files that every child inherits. None has a name that a sweep of /tmp could take."""

    token: str
    worker_count: int
    fds: dict[str, int]

    @classmethod
    @contextmanager
    def create(cls, worker_count: int, process_count: int) -> Iterator[Self]:
        with ExitStack() as stack:
            names = ("metrics", "queues", "wanted", "huge-picture-lock")
            fds = {name: os.memfd_create(f"foveate-{name}") for name in names}
            for fd in fds.values():
                stack.callback(os.close, fd)
            os.ftruncate(fds["metrics"], process_count * REGION_BYTES)
            yield cls(token=secrets.token_hex(16), worker_count=worker_count, fds=fds)

    def path(self, name: str) -> Path:
        """Opening it gives a position and a lock of one's own, which the descriptor does not."""
        return Path(f"/proc/self/fd/{self.fds[name]}")

    @property
    def worker_sockets(self) -> list[str]:
        return [f"\0foveate-{self.token}-{index}" for index in range(self.worker_count)]

    # Which models to serve is kept here, not sent as commands, so that it outlives any worker.

    def want(self, model: str) -> str:
        """Asks every worker to load, or load again. Their status will quote the returned token."""
        self._append(model, token := secrets.token_hex(8))
        return token

    def unwant(self, model: str) -> None:
        self._append(model, None)

    def wanted(self) -> dict[str, str]:
        return {model: token for model, token in self._read().items() if token}

    def queue_number(self, worker: int, model: str) -> int:
        """The same in every process, for a model that has been wanted."""
        return list(self._read()).index(model) * self.worker_count + worker

    def _append(self, model: str, token: str | None) -> None:
        with self.path("wanted").open("a") as log:  # one short append needs no lock
            log.write(json.dumps([model, token]) + "\n")

    def _read(self) -> dict[str, str | None]:
        return dict(map(json.loads, self.path("wanted").read_text().splitlines()))
