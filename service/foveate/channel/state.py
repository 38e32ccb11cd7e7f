"""What one service's processes share, and what outlives each of them."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from pydantic import BaseModel

from foveate.channel import calls
from foveate.monitoring.series import REGION_BYTES

Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")


class SharedState(BaseModel):
    """Descriptors that every child inherits. None has a name that a sweep of /tmp could take."""

    token: str
    worker_count: int
    fds: dict[str, int]

    @classmethod
    @contextmanager
    def create(cls, worker_count: int, process_count: int, rollouts: object) -> Iterator[Self]:
        with ExitStack() as stack:
            names = ("metrics", "queues", "leases", "huge-picture-lock")
            fds = {name: os.memfd_create(f"foveate-{name}") for name in names}
            for fd in fds.values():
                stack.callback(os.close, fd)
            os.ftruncate(fds["metrics"], process_count * REGION_BYTES)
            fds["rollouts"] = stack.enter_context(calls.answering(rollouts))
            yield cls(token=secrets.token_hex(16), worker_count=worker_count, fds=fds)

    def path(self, name: str) -> Path:
        """Gives a path to a shared file. Whoever opens it gets a position of their own."""
        return Path(f"/proc/self/fd/{self.fds[name]}")

    @property
    def worker_sockets(self) -> list[str]:
        return [f"\0foveate-{self.token}-{index}" for index in range(self.worker_count)]

    def ask(
        self,
        method: Callable[Concatenate[Any, Arguments], Reply],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Reply:
        """Calls a method of the supervisor's `Rollouts`, with positional arguments."""
        reply: Reply = calls.call(self.fds["rollouts"], method, *arguments)
        return reply
