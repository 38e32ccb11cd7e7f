"""Takes one uploaded picture to a worker, by the right decode route, and its outputs back."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import TypeVar, cast

import numpy as np

from foveate.backends.base import CPU_DECODER, PIXELS
from foveate.channel.arena import Arena
from foveate.channel.messages import Job, JobStatus, Queue, Result
from foveate.errors import DeadlineExceeded, InternalError, NotReady, OutOfMemory, RequestError
from foveate.images import formats, jpeg
from foveate.images.decode import Decoded
from foveate.images.geometry import Box
from foveate.images.records import MAX_PIXELS, Picture
from foveate.images.upload import Upload
from foveate.monitoring.metrics import STAGES, Metrics
from foveate.serving.admission import Call
from foveate.serving.decoding import FrontEndDecoder
from foveate.serving.inference import InferRequest, InferResult, Layout, lay_out
from foveate.serving.routing import Race, Route, effort, route
from foveate.serving.spinner import Spinner
from foveate.settings import Settings
from foveate.system.cores import cpu_quota

Reply = TypeVar("Reply")

_PICTURES_AT_ONCE = 64
_AS_PIXELS = Route(PIXELS, Queue.QUICK)
_FAILURES: dict[int, tuple[type[RequestError], str]] = {
    JobStatus.DROPPED: (DeadlineExceeded, "The deadline passed in the queue (request_timeout)."),
    JobStatus.MODEL_GONE: (NotReady, "The model was unloaded or its worker replaced."),
    JobStatus.WORKER_LOST: (NotReady, "The worker stopped and is being replaced."),
    JobStatus.NO_MEMORY: (OutOfMemory, "The worker is out of memory. Send the request again."),
    JobStatus.FAILED: (InternalError, "The model failed on this picture."),
}


class Pipeline:
    def __init__(
        self, settings: Settings, arena: Arena, decoder: FrontEndDecoder, metrics: Metrics
    ) -> None:
        self._arena = arena
        self._decoder = decoder
        self._race = Race()
        self._free_cores = math.ceil(cpu_quota() / (settings.workers or 1))
        """Its share of the cores, less one for each picture in flight."""
        self._spinner = Spinner(settings.spin_ms / 1000)
        self._decoded = metrics.images_decoded(CPU_DECODER)
        self._stages = [metrics.stage_seconds(stage) for stage in STAGES]
        self._depth = metrics.queue_depth
        self._views = metrics.views
        self.on_stages: Callable[[Sequence[float]], None] | None = None
        """Hears each answer's `stage_seconds`, in the request's context."""

    async def run(self, call: Call, order: InferRequest, upload: Upload) -> InferResult:
        each, now = len(order.boxes) or 1, time.monotonic()
        if further := each * len(order.models) - 1:
            call.count_views(further)
        arrivals = [model.estimator.enter(now, each) for model in order.models]
        if (first := order.models[0].estimator).own == 1:
            self._spinner.expect(first.last_wait)
        self._depth.inc()
        self._free_cores -= 1
        answer = None
        try:
            answer = await self._route(call, order, upload)
        finally:
            now = time.monotonic()
            for model, arrival in zip(order.models, arrivals, strict=True):
                model.estimator.leave(arrival, now, answered=answer is not None)
            self._depth.inc(-1)
            self._free_cores += 1
        for model in order.models:
            self._views(model.name, "box" if order.boxes else "picture").inc(each)
        call.record.note(answer)
        for stage, seconds in zip(self._stages, answer.stage_seconds, strict=True):
            stage.observe(seconds)
        if self.on_stages:
            self.on_stages(answer.stage_seconds)
        return answer

    async def run_many(
        self,
        call: Call,
        order: InferRequest,
        pictures: Sequence[bytes],
        reply: Callable[[InferResult], Reply],
    ) -> list[Reply | RequestError]:
        """A bad picture fails alone. A fault of the service fails them all."""
        turns = asyncio.Semaphore(_PICTURES_AT_ONCE)

        async def run_one(data: bytes) -> Reply | RequestError:
            async with turns:
                try:
                    return reply(await self.run(call, order, Upload([data])))
                except RequestError as error:
                    return error.with_traceback(None)

        runs: list[Awaitable[Reply | RequestError]] = [run_one(data) for data in pictures]
        replies = [await runs[0]] if len(runs) == 1 else await asyncio.gather(*runs)  # no task
        for each in replies:
            if isinstance(each, RequestError) and each.status > InternalError.status:
                raise each
        return replies

    async def _route(self, call: Call, order: InferRequest, upload: Upload) -> InferResult:
        format = formats.identify(upload.head)
        if format != "JPEG":
            size = await self._decoder.size_of(await upload.whole(), format)
            return await self._by_core(call, order, upload, format, math.prod(size))
        frame = upload.glance_at_jpeg() or jpeg.read_frame(await upload.whole())
        self._decoder.check_size(size := frame[:2])
        decoders = status.decoders if (status := order.models[0].link.status) else None
        way = route(decoders or (), frame, upload, bool(order.boxes), bool(order.max_side))
        racing = way and frame.progressive and self._free_cores >= 0
        answer = None
        if way and not (racing and self._race.core_wins()):
            layout = lay_out(order, stored := frame[:3], None)
            job = await self._place(call, order, layout, upload.chunks, stored, way)
            result = await order.models[0].link.run(job)
            if result.status == JobStatus.UNDECODABLE:
                self._arena.release(job.start)
            else:
                answer = self._collect(layout, job, result)
        on_core = answer is None
        answer = answer or await self._by_core(call, order, upload, format, math.prod(size))
        if racing:
            self._race.note(on_core, sum(answer.stage_seconds[:2]) / effort(frame, upload.size))
        return answer

    async def _by_core(
        self, call: Call, order: InferRequest, upload: Upload, format: str, pixels: int
    ) -> InferResult:
        data = await upload.whole()
        if pixels > MAX_PIXELS and order.boxes:
            return await self._box_by_box(call, order, data, format, pixels)
        async with self._decoder.decoded(data, format, pixels, order.bits) as (picture, decode_ns):
            layout, job = await self._place_pixels(call, order, picture)
            del picture  # it has left the budget
        self._decoded.inc()
        return self._collect(layout, job, await order.models[0].link.run(job), decode_ns)

    async def _box_by_box(
        self, call: Call, order: InferRequest, data: bytes, format: str, pixels: int
    ) -> InferResult:
        """A huge picture is cut before it is shrunk, so each box is a picture of its own."""
        whole, answers, boxes = order._replace(boxes=()), [], []
        regions = self._decoder.regions(data, format, pixels, order.boxes, order.bits)
        async with aclosing(regions):
            async for region, decode_ns in regions:
                layout, job = await self._place_pixels(call, whole, region)
                result = await order.models[0].link.run(job)
                answer = self._collect(layout, job, result, decode_ns)
                # Copies, or many large outputs could fill the arena that the next box needs.
                answers.append(answer._replace(outputs=[each.copy() for each in answer.outputs]))
                boxes.append(cast(Box, region.box))
        self._decoded.inc()
        by_model = zip(*(answer.outputs for answer in answers), strict=True)
        seconds = np.sum([answer.stage_seconds for answer in answers], axis=0).tolist()
        return InferResult(
            [each for outputs in by_model for each in outputs], boxes, False, seconds
        )

    async def _place_pixels(
        self, call: Call, order: InferRequest, picture: Decoded
    ) -> tuple[Layout, Job]:
        layout = lay_out(order, stored := picture[1:4], picture.full_size)
        return layout, await self._place(call, order, layout, [picture.bgr], stored, _AS_PIXELS)

    async def _place(
        self,
        call: Call,
        order: InferRequest,
        layout: Layout,
        chunks: Sequence[bytes | memoryview],
        stored: tuple[int, int, int],
        way: Route,
    ) -> Job:
        size, offset = sum(map(len, chunks)), layout.room
        start = await self._arena.reserve(offset + size)
        for chunk in chunks:
            await self._arena.write(start, offset, chunk)
            offset += len(chunk)
        link, jpeg_size = order.models[0].link, 0 if way.decoder == PIXELS else size
        return Job(
            next(link.job_ids),
            link.peer,
            layout.group,
            Queue.ANY_SIZE if order.max_side else way.queue,
            time.monotonic_ns(),
            call.deadline_ns,
            way.decoder,
            order.as_jpeg,
            start,
            Picture(start + layout.room, jpeg_size, *stored),
            layout.views,
        )

    def _collect(self, layout: Layout, job: Job, result: Result, decode_ns: int = 0) -> InferResult:
        if result.status != JobStatus.DONE:
            self._arena.release(job.start)
            error, detail = _FAILURES[result.status]
            raise error(detail)
        outputs = [block := self._arena.take(job.start, result.jpeg_size or layout.room)]
        if not result.jpeg_size:
            outputs = [np.ndarray(shape, kind, block, at) for shape, kind, at in layout.outputs]
        seconds = (
            result.queue_ns / 1e9,
            (result.decode_ns + decode_ns) / 1e9,
            result.preprocess_ns / 1e9,
            result.infer_ns / 1e9,
            result.postprocess_ns / 1e9,
        )
        return InferResult(outputs, layout.boxes, result.jpeg_size > 0, seconds)
