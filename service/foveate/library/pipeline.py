"""Takes a batch of pictures to the device, as files or as pixels, and brings their results back."""

import functools
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import repeat
from typing import Any, TypeAlias, cast

from foveate import decoders
from foveate.core.jobs import Job, JobStatus, View, views_of
from foveate.decoders.base import PIXELS, Claim, claim_pixels
from foveate.errors import RequestError
from foveate.images import formats, limits
from foveate.images.decode import decode, decode_regions, read_size
from foveate.images.geometry import Box, Size
from foveate.images.records import MAX_PIXELS, Picture
from foveate.images.upload import Upload
from foveate.library import pictures
from foveate.library.pictures import Fault, Item, Loaded, Source
from foveate.library.runner import MODEL_ID, Runner
from foveate.library.stagers import Stagers
from foveate.library.staging import BATCH_BYTES, Staging, address_of
from foveate.settings import Settings
from foveate.system.cores import cpu_quota
from foveate.tasks.base import Selection
from foveate.tasks.signature import Signature

Result: TypeAlias = tuple[Any, ...] | Fault
"""A picture has a result for each selection, or the reason that it has none."""

_WAITING_THREADS = 6  # they wait for the device with their pixels, while the others decode


class Request:
    """Says what is wanted of every picture in one call."""

    def __init__(
        self,
        signature: Signature,
        selections: tuple[Selection, ...],
        bits: int | None,
        max_side: int,
        max_megapixels: float,
        is_unwanted: Callable[[], bool],
    ) -> None:
        self.bits, self.is_unwanted = bits, is_unwanted

        @functools.lru_cache(maxsize=1024)  # most pictures have one of a few sizes
        def views(stored: tuple[int, int, int], full: Size | None, box: Box | None) -> list[View]:
            limits.check_megapixels(full or stored[:2], max_megapixels)
            claim, model = Claim(*stored, (), full_size=full), (MODEL_ID, signature, selections)
            return views_of(claim, [model], [box] if box else (), max_side)

        self._views = views

    def job(self, decoder: str, claim: Claim, box: Box | None, address: int, size: int) -> Job:
        """The claim's payload lies at that address. Raises if the picture or its box is refused."""
        views = self._views(stored := claim[:3], claim.full_size, box)
        picture = Picture(address, 0 if decoder == PIXELS.name else size, *stored)
        return Job(0, picture, views, decoder, claim.slow, claim.scratch_bytes)


class Pipeline:
    def __init__(self, runner: Runner, stagers: Stagers, settings: Settings) -> None:
        self._runner, self._stagers, self._settings = runner, stagers, settings
        self._decoders = runner.backend.stage.decoders
        self._core_count = cpu_quota()
        self._threads = ThreadPoolExecutor(self._core_count + _WAITING_THREADS, "foveate-decode")
        self._cores = threading.Semaphore(self._core_count)
        self._huge_turn = threading.Lock()  # one huge picture can take gigabytes
        self._spare_stagings: list[Staging] = []
        self._in_flight: dict[Staging, int] = {}
        """Each staging that is in use has a batch of this many pictures."""

    def run(self, items: Sequence[Item], request: Request) -> list[Result]:
        """Waits for the results. Several threads call this at once, so that batches overlap."""
        results: list[Result] = []
        while (left := items[len(results) :]) and not request.is_unwanted():
            self._in_flight[staging := self._take_staging()] = len(left)
            try:
                results += self._run_first(left, staging, request)
            finally:
                del self._in_flight[staging]
                staging.clear()
                self._spare_stagings.append(staging)
        return results

    def close(self) -> None:
        """No thread may be in `run`."""
        self._threads.shutdown()
        self._stagers.close()
        if not self._runner.failure:  # a lost device refuses every call
            for staging in self._spare_stagings:
                staging.close()

    def _run_first(self, items: Sequence[Item], staging: Staging, request: Request) -> list[Result]:
        """Takes as many as fill a batch's memory, which the size of a file tells only now."""
        files, results = self._stage(items, staging, request)
        places = [place for place, route in enumerate(results) if type(route) is Job]
        jobs = [results[place] for place in places]
        for place, state in zip(places, self._runner.run(jobs, request.is_unwanted), strict=True):
            if not state.status:
                results[place] = state.outputs[0]
            elif state.status == JobStatus.UNDECODABLE and state.job.decoder != PIXELS.name:
                results[place] = self._to_core(files[place], items[place][1], request)
            else:
                results[place] = state.status.error()
        return [each.result() if type(each) is Future else each for each in results]

    def _stage(
        self, items: Sequence[Item], staging: Staging, request: Request
    ) -> tuple[list[Source], list[Any]]:
        """Gives each picture as far as it was read here, and its job, its future or its fault."""
        files: list[Source] = []
        routes: list[Job | Future[Result] | Fault] = []
        size, max_bytes = 0, self._settings.max_body_bytes
        has_free_core = sum(self._in_flight.values()) <= self._core_count
        read = not has_free_core and self._stagers.read(items, staging, self._decoders, max_bytes)
        for (source, box, _), staged in zip(items, read or repeat(None), strict=False):
            try:
                if staged:
                    files.append(source)
                    decoder, claim, offset, length = staged
                    routes.append(
                        request.job(decoder, claim, box, staging.address + offset, length)
                    )
                else:
                    files.append(loaded := pictures.load(source, max_bytes))
                    size += pictures.size_of(loaded)
                    routes.append(self._route(loaded, box, staging, request, has_free_core))
            except RequestError as error:
                routes.append(error.with_traceback(None))
            if size >= BATCH_BYTES:
                break
        staging.flush()
        return files, routes

    def _route(
        self,
        loaded: Loaded,
        box: Box | None,
        staging: Staging,
        request: Request,
        has_free_core: bool,
    ) -> Job | Future[Result] | Fault:
        if not isinstance(loaded, bytes):
            if isinstance(loaded, Claim):
                return request.job(PIXELS.name, loaded, box, *staging.add(loaded.payload))
            return loaded
        upload, format = Upload([loaded]), formats.identify(loaded)
        if choice := decoders.choose(self._decoders, upload, format, has_free_core):
            spec, claim = choice
            if not (box and claim.full_size):
                return request.job(spec.name, claim, box, *staging.add(claim.payload))
            limits.check_megapixels(claim.full_size, self._settings.max_megapixels)
            if region := spec.claim(upload, box):  # a huge picture is cut before it is shrunk
                return request.job(spec.name, region, None, *staging.add(region.payload))
        return self._to_core(loaded, box, request)

    def _take_staging(self) -> Staging:
        try:
            return self._spare_stagings.pop()
        except IndexError:
            return Staging(self._runner.backend)

    def _to_core(self, file: Source, box: Box | None, request: Request) -> Future[Result]:
        return self._threads.submit(self._on_core, file, box, request)

    def _on_core(self, file: Source, box: Box | None, request: Request) -> Result:
        if not isinstance(data := pictures.load(file, self._settings.max_body_bytes), bytes):
            return cast(Fault, data)  # it has changed since a stager had it
        try:
            format = formats.identify(data)
            size = Upload([data]).stated_size(format) or read_size(data, format)
            limits.check_megapixels(size, self._settings.max_megapixels)
            is_huge = math.prod(size) > MAX_PIXELS
            with self._huge_turn if is_huge else nullcontext(), self._cores:
                if request.is_unwanted():
                    return JobStatus.DROPPED.error()
                if is_huge and box:
                    (picture,), box = decode_regions(data, format, [box], request.bits), None
                else:
                    picture = decode(data, format, request.bits)
            job = request.job(PIXELS.name, claim_pixels(picture), box, address_of(picture.bgr), 0)
        except RequestError as error:
            return error.with_traceback(None)
        (state,) = self._runner.run([job], request.is_unwanted)
        return state.status.error() if state.status else state.outputs[0]
