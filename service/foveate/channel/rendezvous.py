"""The private folder in which one service's processes find each other."""

import secrets
from pathlib import Path

from pydantic import BaseModel

from foveate.settings import Settings


class Rendezvous(BaseModel):
    folder: Path
    worker_count: int

    def create(self) -> None:
        for folder in (self.metrics, self._wanted, *self.backlogs):
            folder.mkdir()

    @property
    def metrics(self) -> Path:
        return self.folder / "metrics"

    @property
    def worker_sockets(self) -> list[Path]:
        return [self.folder / f"worker-{index}" for index in range(self.worker_count)]

    @property
    def backlogs(self) -> list[Path]:
        """A folder for each worker, with a file for each model."""
        return [self.folder / f"backlogs-{index}" for index in range(self.worker_count)]

    @property
    def huge_picture_lock(self) -> Path:
        return self.folder / "huge-picture.lock"

    @property
    def _wanted(self) -> Path:
        return self.folder / "wanted"

    # Which models to serve is kept here, not sent as commands, so that it outlives any worker.

    def want(self, model: str) -> str:
        """Asks every worker to load, or load again. Their status will quote the returned token."""
        token = secrets.token_hex(8)
        draft = self.folder / token
        draft.symlink_to(token)  # a link is written and read in one step
        draft.replace(self._wanted / model)
        return token

    def unwant(self, model: str) -> None:
        (self._wanted / model).unlink(missing_ok=True)

    def wanted(self) -> dict[str, str]:
        while True:
            try:
                return {path.name: str(path.readlink()) for path in self._wanted.iterdir()}
            except FileNotFoundError:  # one was unwanted as we read
                if not self._wanted.exists():
                    raise


class Orders(BaseModel):
    """What the supervisor tells a child."""

    settings: Settings
    rendezvous: Rendezvous
    listener: int
    """Descriptor of the socket to accept from."""
    reports: int
    """Descriptor of the pipe for `Report` lines."""
    device: str = ""
    seat: int = 0
    """A front end's number, which its successor takes over."""


class Report(BaseModel):
    """What a child tells the supervisor. Each one is a sign of life."""

    ready: str | None = None
    """What the child runs on, once it serves."""
    error: str | None = None
    """Why it is about to exit."""
    hopeless: bool = False
    """Another start would end the same way."""

    def send(self, fd: int) -> None:
        with open(fd, "wb", closefd=False) as pipe:
            pipe.write(self.model_dump_json().encode() + b"\n")
