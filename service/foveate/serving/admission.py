"""Lets a request in, holds it to its limits, and ends it when nobody waits for the answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, Self, cast

from foveate.errors import (
    BodyTooLarge,
    ClientLeft,
    DeadlineExceeded,
    Overloaded,
    RequestError,
    StalledUpload,
)
from foveate.lifecycle.leases import ServedModel
from foveate.serving.request_log import RequestRecord
from foveate.settings import MIB, Settings

Disconnect = Callable[[], Awaitable[object]]
"""Once the upload is over, this returns when the client leaves."""

# Work that only just meets its deadline mostly misses it, and is then wasted.
_MAX_TIMEOUT_SHARE = 2 / 3
# One timer looks over all calls, so a quick one pays for no timer and no task of its own.
_SWEEP_SECONDS = 0.05


class Admission:
    """Keeps one front end's share of the budgets, and the calls that hold parts of it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.max_body_bytes = settings.max_body_bytes
        self.free_bytes = max(settings.share(settings.queue_mib) * MIB, self.max_body_bytes)
        self.loop = asyncio.get_running_loop()
        self.calls: set[Call] = set()
        self._max_calls = settings.share(settings.max_requests)
        self._sweeping = False
        self.further_views = 0
        """This many views are in flight, apart from the first of each picture."""

    def check_wait(self, model: ServedModel, views: int = 1) -> None:
        """Refuses a picture that would probably miss its deadline."""
        estimator = model.estimator
        if estimator.own >= model.signature.first.always_admitted:
            wait = estimator.expected_wait(time.monotonic())
            if (
                wait + views * estimator.interval
                > _MAX_TIMEOUT_SHARE * self.settings.request_timeout
            ):
                raise Overloaded(f"The queue for {model.name} is {wait:.1f} s long.")

    def check_count(self, own: int = 0) -> None:
        """Refuses a request if too many are in flight, of which `own` are the caller's."""
        if len(self.calls) - own + self.further_views >= self._max_calls:
            raise Overloaded("Too many requests or views are in flight.")

    def add(self, call: "Call") -> None:
        self.check_count()
        self.calls.add(call)
        if not self._sweeping:
            self._sweep()

    def _sweep(self) -> None:
        self._sweeping = bool(self.calls)
        if self._sweeping:
            self.loop.call_later(_SWEEP_SECONDS, self._sweep)
        now = time.monotonic_ns()
        for call in self.calls:
            call.watch(now)


class Call:
    """Stands for one admitted request, which holds its part of the budgets in a `with` block."""

    def __init__(
        self,
        admission: Admission,
        record: RequestRecord,
        size: int = 0,
        disconnect: Disconnect | None = None,
    ) -> None:
        """`size` is what the client says that it will upload."""
        self.record = record
        self._admission = admission
        self._disconnect = disconnect
        self._start_ns = time.monotonic_ns()
        self.deadline_ns = self._start_ns + int(admission.settings.request_timeout * 1e9)
        self.uploaded = False
        """The transport sets this once it has the whole request."""
        self.size = 0
        """This many bytes of the upload have come."""
        self._further_views = 0
        self._watcher: asyncio.Task[None] | None = None
        self._ending: RequestError | None = None
        self._check_room(size)

    def __enter__(self) -> Self:
        self._task = cast("asyncio.Task[Any]", asyncio.current_task(self._admission.loop))
        self._admission.add(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._admission.calls.remove(self)
        self._admission.free_bytes += self.size
        self._admission.further_views -= self._further_views
        if self._watcher:
            self._watcher.cancel()
        ending, self._ending = self._ending, None  # its traceback would hold this in a cycle
        if ending and not self._task.uncancel() and kind is asyncio.CancelledError:
            raise type(ending)(str(ending)) from None

    def hold(self, size: int) -> None:
        """Counts more of the upload against the limits."""
        self._check_room(size)
        self.size += size
        self._admission.free_bytes -= size

    def count_views(self, further: int) -> None:
        """Counts more views until the call ends. A call is admitted before they are known."""
        self._admission.check_count(own=1)
        self._further_views += further
        self._admission.further_views += further

    def watch(self, now_ns: int) -> None:
        if now_ns > self.deadline_ns:
            limit = f"{self._admission.settings.request_timeout:g} s (request_timeout)"
            if self.uploaded:
                self._end(DeadlineExceeded(f"There was no answer within {limit}."))
            else:
                self._end(StalledUpload(f"The upload did not finish within {limit}."))
        elif self.uploaded and self._disconnect and now_ns - self._start_ns > _SWEEP_SECONDS * 1e9:
            self._watcher = asyncio.create_task(self._end_after(self._disconnect))
            self._disconnect = None

    def _check_room(self, more: int) -> None:
        if self.size + more > self._admission.max_body_bytes:
            limit = self._admission.settings.max_body_mib
            raise BodyTooLarge(f"The body is larger than {limit:g} MiB (max_body_mib).")
        if more > self._admission.free_bytes:
            raise Overloaded("Too many bytes are queued.")

    async def _end_after(self, disconnect: Disconnect) -> None:
        await disconnect()
        self._end(ClientLeft("The client left before the answer."))

    def _end(self, error: RequestError) -> None:
        if not self._ending:
            self._ending = error
            self._task.cancel()
