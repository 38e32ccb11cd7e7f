"""Takes one uploaded picture to a worker, as a file or as pixels, and brings its results back."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Any, TypeVar, cast

from foveate import decoders
from foveate.backends.base import CPU_DECODER
from foveate.channel.arena import Arena
from foveate.core.jobs import Job, JobStatus, views_of
from foveate.decoders.base import PIXELS, Claim, DecoderSpec, claim_pixels
from foveate.errors import InternalError, ReplyTooLarge, RequestError
from foveate.images import formats
from foveate.images.geometry import Box
from foveate.images.records import MAX_PIXELS, Picture
from foveate.images.upload import Upload
from foveate.monitoring.metrics import Metrics
from foveate.serving.admission import Call
from foveate.serving.decoding import FrontEndDecoder
from foveate.serving.inference import InferRequest, InferResult
from foveate.serving.spinner import Spinner
from foveate.settings import Settings
from foveate.system.cores import cpu_quota

Reply = TypeVar("Reply")

_PICTURES_AT_ONCE = 64


class _Declined(Exception):
    """The worker's decoder has given up on a file."""


class Pipeline:
    def __init__(
        self, settings: Settings, arena: Arena, decoder: FrontEndDecoder, metrics: Metrics
    ) -> None:
        self._arena = arena
        self._decoder = decoder
        self._max_predictions = float(settings.max_predictions)
        self._free_cores = math.ceil(cpu_quota() / (settings.workers or 1))
        """This front end has a share of the cores, and each picture in flight takes one."""
        self._spinner = Spinner(settings.spin_ms / 1000)
        self._decoded = metrics.images_decoded(CPU_DECODER)
        self._depth = metrics.queue_depth
        self._views = metrics.views
        self.on_stages: Callable[[Sequence[float]], None] | None = None
        """It hears each result's `stage_seconds`, in the request's context."""

    async def run(self, call: Call, request: InferRequest, upload: Upload) -> InferResult:
        each, now = len(request.boxes) or 1, time.monotonic()
        if further := each * len(request.models) - 1:
            call.count_views(further)
        arrivals = [model.estimator.enter(now, each) for model in request.models]
        self._depth.inc()
        self._free_cores -= 1
        result = None
        try:
            result = await self._route(call, request, upload)
        finally:
            now = time.monotonic()
            for model, arrival in zip(request.models, arrivals, strict=True):
                model.estimator.leave(arrival, now, answered=result is not None)
            self._depth.inc(-1)
            self._free_cores += 1
        for model in request.models:
            self._views(model.name, "box" if request.boxes else "picture").inc(each)
        call.record.note(request, result)
        if self.on_stages:
            self.on_stages(result.stage_seconds)
        return result

    async def run_many(
        self,
        call: Call,
        pictures: Sequence[tuple[InferRequest, bytes]],
        reply: Callable[[InferResult], Reply],
    ) -> list[Reply | RequestError]:
        """A bad picture fails alone. A fault of the service or of the whole reply fails all."""
        replies: list[Any] = [None] * len(pictures)
        waiting = enumerate(pictures)

        async def take_turns() -> None:
            for place, (request, data) in waiting:
                try:
                    replies[place] = reply(await self.run(call, request, Upload([data])))
                except RequestError as error:
                    replies[place] = error.with_traceback(None)

        if len(pictures) == 1:  # it needs no task
            await take_turns()
        else:
            await asyncio.gather(*[take_turns() for _ in pictures[:_PICTURES_AT_ONCE]])
        for each in replies:
            if isinstance(each, ReplyTooLarge) or (
                isinstance(each, RequestError) and each.status > InternalError.status
            ):
                raise each
        return replies

    async def _route(self, call: Call, request: InferRequest, upload: Upload) -> InferResult:
        format = formats.identify(upload.head)
        if upload.is_long:
            await upload.joined()
        status = request.models[0].link.status
        offered = (status and status.decoders) or ()
        if choice := decoders.choose(offered, upload, format, self._free_cores >= 0):
            spec, claim = choice
            self._decoder.check_size(claim.full_size or claim[:2])
            try:
                return await self._on_worker(call, request, upload, spec, claim)
            except _Declined:
                pass
        return await self._on_core(call, request, upload, format)

    async def _on_worker(
        self, call: Call, request: InferRequest, upload: Upload, spec: DecoderSpec, claim: Claim
    ) -> InferResult:
        if not (claim.full_size and request.boxes):
            return await self._send(call, request, await self._place(call, request, spec, claim))

        async def regions() -> AsyncGenerator[tuple[Claim, float], None]:
            for box in request.boxes:
                if not (region := spec.claim(upload, box)):
                    raise _Declined
                yield region, 0

        return await self._box_by_box(call, request, spec, regions())

    async def _on_core(
        self, call: Call, request: InferRequest, upload: Upload, format: str
    ) -> InferResult:
        pixels, data = math.prod(await self._decoder.size_of(upload, format)), upload.whole()
        if pixels > MAX_PIXELS and request.boxes:
            regions = self._decoder.regions(data, format, request.boxes, request.bits)
            result = await self._box_by_box(call, request, PIXELS, regions)
            self._decoded.inc()
            return result
        async with self._decoder.decoded(data, format, pixels, request.bits) as (picture, seconds):
            job = await self._place(call, request, PIXELS, claim_pixels(picture), seconds)
            del picture  # it has left the budget
        self._decoded.inc()
        return await self._send(call, request, job)

    async def _box_by_box(
        self,
        call: Call,
        request: InferRequest,
        spec: DecoderSpec,
        regions: AsyncGenerator[tuple[Claim, float], None],
    ) -> InferResult:
        """A huge picture is cut before it is shrunk, so each box is a picture of its own."""
        whole, results, boxes = request._replace(boxes=()), [], []
        async with aclosing(regions):
            async for region, seconds in regions:
                job = await self._place(call, whole, spec, region, seconds)
                results.append(await self._send(call, whole, job))
                boxes.append(cast(Box, region.box))
        by_model = zip(*(result.outputs for result in results), strict=True)
        by_stage = zip(*(result.stage_seconds for result in results), strict=True)
        return InferResult(
            [view for views in by_model for view in views], boxes, [*map(sum, by_stage)]
        )

    async def _place(
        self, call: Call, request: InferRequest, spec: DecoderSpec, claim: Claim, seconds: float = 0
    ) -> Job:
        """Copies the payload to the arena. `seconds` is how long the CPU took to decode it."""
        models = [
            (model.id, model.signature, selections)
            for model, selections in zip(request.models, request.selections, strict=True)
        ]
        views = views_of(claim, models, request.boxes, request.max_side)
        start, size = await self._arena.put(claim.payload)
        return Job(
            next(request.models[0].link.job_ids),
            Picture(start, 0 if spec is PIXELS else size, *claim[:3]),
            views,
            spec.name,
            claim.slow,
            claim.scratch_bytes,
            time.monotonic(),
            call.deadline_ns / 1e9,
            self._max_predictions - call.record.predictions,
            seconds,
            request.as_jpeg,
        )

    async def _send(self, call: Call, request: InferRequest, job: Job) -> InferResult:
        model = request.models[0]
        if model.estimator.own == 1:
            self._spinner.expect(model.last_job_seconds)
        result = await model.link.run(job)
        model.last_job_seconds = time.monotonic() - job.created
        if result.status == JobStatus.UNDECODABLE and job.decoder != PIXELS.name:
            raise _Declined
        if result.status:
            raise result.status.error()
        call.record.predictions += result.predictions  # a request's pictures run side by side
        if call.record.predictions > self._max_predictions:
            raise JobStatus.TOO_MANY_PREDICTIONS.error()
        boxes = [view.box for view in job.views[: len(request.boxes)]]
        return InferResult(result.outputs, boxes, result.stage_seconds)
