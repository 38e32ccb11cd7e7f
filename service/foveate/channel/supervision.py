"""What passes between the supervisor and a child."""

import asyncio

from pydantic import BaseModel

from foveate.channel.state import SharedState
from foveate.settings import Settings

_BEAT_SECONDS = 0.25


class ChildConfig(BaseModel):
    """What the supervisor tells a child."""

    settings: Settings
    state: SharedState
    listener: int
    """Descriptor of the socket to accept from."""
    reports: int
    """Descriptor of the pipe for `Report` lines."""
    number: int
    """Front ends count from 0, and workers follow. A successor takes the number over."""
    device: str = ""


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


async def keep_reporting(fd: int) -> None:
    """A front end's heartbeat. It stops if the event loop hangs."""
    while True:
        Report(ready="listening").send(fd)
        await asyncio.sleep(_BEAT_SECONDS)
