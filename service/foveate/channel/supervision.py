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
    """The child accepts connections from this descriptor."""
    reports: int
    """The child writes its `Report` lines to this descriptor."""
    number: int
    """Front ends count from 0, and workers follow. A successor takes the number over."""
    device: str = ""


class Report(BaseModel):
    """What a child tells the supervisor. Each one is a sign of life."""

    ready: str | None = None
    """Once the child serves, this says what it runs on."""
    error: str | None = None
    """This says why the child is about to exit."""
    hopeless: bool = False
    """Another start would end the same way."""

    def send(self, fd: int) -> None:
        with open(fd, "wb", closefd=False) as pipe:
            pipe.write(self.model_dump_json().encode() + b"\n")


async def keep_reporting(fd: int) -> None:
    """Sends a front end's heartbeat, which stops if the event loop hangs."""
    while True:
        Report(ready="listening").send(fd)
        await asyncio.sleep(_BEAT_SECONDS)
