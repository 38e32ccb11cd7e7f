"""Takes one uploaded picture to a worker, by the right decode route, and its answer back."""

import asyncio
import math
import time
import weakref
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from foveate.api.admission import Visit
from foveate.api.decoding import Decoders
from foveate.api.right_of_way import RightOfWay
from foveate.api.spinner import Spinner
from foveate.api.tally import Tally
from foveate.backends.base import CPU_DECODER
from foveate.channel.allocator import aligned
from foveate.channel.arena import Arena
from foveate.channel.messages import Result, Verdict
from foveate.channel.rendezvous import Rendezvous
from foveate.errors import DeadlineExceeded, ImageTooLarge, InternalError, NotReady, RequestError
from foveate.images import formats, jpeg
from foveate.images.decode import read_size
from foveate.images.geometry import Size, Window, fit_and_pad, upright_size
from foveate.images.records import MAX_PIXELS
from foveate.metrics import STAGES, Metrics
from foveate.settings import Settings

Reply = TypeVar("Reply")

# A small picture is enlarged, which would show up how the decoders differ. It is cheap anyway.
_HARDWARE_SIDES = range(64, 16384 + 1)
_PICTURES_AT_ONCE = 64
_SERVER_TIMING = ", ".join(f"{stage};dur={{:.3f}}" for stage in STAGES)
_FAILURES: dict[int, tuple[type[RequestError], str]] = {
    Verdict.DROPPED: (DeadlineExceeded, "The deadline passed in the queue (request_timeout)."),
    Verdict.MODEL_GONE: (NotReady, "The model was unloaded or its worker replaced."),
    Verdict.WORKER_LOST: (NotReady, "The worker stopped and is being replaced."),
    Verdict.FAILED: (InternalError, "The model failed on this picture."),
}


class StyleOrder(NamedTuple):
    max_side: int
    as_jpeg: bool


class Answer(NamedTuple):
    output: np.ndarray
    """A classifier's scores, or a style: BGR pixels, or a JPEG's bytes if it has one axis."""
    stage_ms: Sequence[float]

    @property
    def server_timing(self) -> str:
        return _SERVER_TIMING.format(*self.stage_ms)


class _Job(NamedTuple):
    """Its range of the arena holds the output, then the picture."""

    offset: int
    picture: tuple[int, ...]
    output_shape: tuple[int, ...]


class Pipeline:
    def __init__(
        self, settings: Settings, rendezvous: Rendezvous, arena: Arena, metrics: Metrics
    ) -> None:
        self._max_megapixels = settings.max_megapixels
        self._arena = arena
        self._decoders = Decoders(settings, rendezvous.huge_picture_lock)
        self._right_of_way = RightOfWay()
        self._tally = Tally(metrics)
        self._spinner = Spinner(settings.spin_ms / 1000)
        self._decoded = metrics.images_decoded.labels(CPU_DECODER)

    async def run(self, visit: Visit, data: bytes, style: StyleOrder | None = None) -> Answer:
        backlog = visit.served.backlog
        arrival = backlog.enter(time.monotonic())
        if backlog.own == 1:
            self._spinner.expect(backlog.last_wait)
        self._tally.enter()
        stage_ms: Sequence[float] = ()
        try:
            answer = await self._route(visit, data, style)
            stage_ms = answer.stage_ms
        finally:
            backlog.leave(arrival, time.monotonic(), answered=bool(stage_ms))
            self._tally.leave(stage_ms)
        return answer

    async def run_many(
        self, visit: Visit, pictures: Sequence[bytes], reply: Callable[[Answer], Reply]
    ) -> list[Reply | RequestError]:
        """A bad picture fails alone. A fault of the service fails them all."""
        turns = asyncio.Semaphore(_PICTURES_AT_ONCE)

        async def run_one(data: bytes) -> Reply | RequestError:
            async with turns:
                try:
                    return reply(await self.run(visit, data))
                except RequestError as error:
                    return error.with_traceback(None)

        tasks: list[Awaitable[Reply | RequestError]] = [run_one(data) for data in pictures]
        replies = await asyncio.gather(*tasks)
        for each in replies:
            if isinstance(each, NotReady | DeadlineExceeded):
                raise each
        return replies

    async def _route(self, visit: Visit, data: bytes, style: StyleOrder | None) -> Answer:
        def window(size: Size) -> Window:
            return fit_and_pad(size, style.max_side) if style else visit.served.input.window(size)

        format = formats.identify(data)
        header = jpeg.read_header(data) if format == "JPEG" else None
        width, height = header[:2] if header else await asyncio.to_thread(read_size, data, format)
        if width * height > self._max_megapixels * 1e6:
            raise ImageTooLarge(
                f"The picture is {width}x{height}, "
                f"more than {self._max_megapixels:g} megapixels (max_megapixels)."
            )

        if header and visit.served.takes_jpeg and _suits_hardware(header, len(data)):
            stored = (len(data), width, height, header.orientation)
            job = await self._place(visit, data, stored, window(upright_size(*stored[1:])))
            trip = self._submit(visit, job, style)
            if answer := await (trip if style else self._right_of_way.go_first(trip)):
                return answer

        await self._right_of_way.give_way()
        async with self._decoders.decoded(data, format, width * height) as (picture, decode_ns):
            stored = (0, picture.width, picture.height, picture.orientation)
            job = await self._place(visit, picture.bgr, stored, window(picture.full_size))
            del picture  # it has left the budget
        self._decoded.inc()
        answer = await self._submit(visit, job, style, decode_ns)
        assert answer, "pixels need no decoding"
        return answer

    async def _place(
        self, visit: Visit, payload: bytes, stored: tuple[int, ...], window: Window
    ) -> _Job:
        classes = len(visit.served.labels)
        shape = (classes,) if classes else (window.resized_height, window.resized_width, 3)
        room = aligned(4 * classes or math.prod(shape))
        offset = await self._arena.reserve(room + len(payload))
        self._arena.memory[offset + room : offset + room + len(payload)] = payload
        return _Job(offset, (offset + room, *stored, *window), shape)

    async def _submit(
        self, visit: Visit, job: _Job, style: StyleOrder | None, decode_ns: int = 0
    ) -> Answer | None:
        """None if the hardware decoder failed on the picture."""
        served = visit.served
        result: Result = await served.link.run(
            served.id, visit.deadline_ns, job.offset, job.picture, bool(style and style.as_jpeg)
        )
        if result.verdict != Verdict.DONE:
            self._arena.release(job.offset)
            if result.verdict == Verdict.UNDECODABLE:
                return None
            error, detail = _FAILURES[result.verdict]
            raise error(detail)
        if result.jpeg_size:
            job = job._replace(output_shape=(result.jpeg_size,))
        output = self._copy_scores(job) if served.labels else self._lend_style(job)
        stage_ns = (result.queue_ns, result.decode_ns + decode_ns, *result[-3:])
        return Answer(output, [ns / 1e6 for ns in stage_ns])

    def _copy_scores(self, job: _Job) -> np.ndarray:
        scores = np.ndarray(job.output_shape, np.float32, self._arena.memory, job.offset).copy()
        self._arena.release(job.offset)
        return scores

    def _lend_style(self, job: _Job) -> np.ndarray:
        """Too large to copy, so the range is held until the last thread has let go of it."""
        styled = np.ndarray(job.output_shape, np.uint8, self._arena.memory, job.offset)
        on_loop = asyncio.get_running_loop().call_soon_threadsafe
        weakref.finalize(styled, on_loop, self._arena.release, job.offset).atexit = False
        return styled


def _suits_hardware(header: jpeg.JpegHeader, size: int) -> bool:
    return (
        header.plain
        and header.width in _HARDWARE_SIDES
        and header.height in _HARDWARE_SIDES
        and header.width * header.height <= MAX_PIXELS
        and size <= 3 * MAX_PIXELS
    )
