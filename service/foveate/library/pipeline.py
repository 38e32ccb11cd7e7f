"""Takes a batch of pictures to the device, as files or as pixels, and brings their results back."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, NamedTuple, TypeAlias

from foveate import decoders
from foveate.core.batches import JobState
from foveate.core.jobs import Job, JobStatus, View, views_of
from foveate.decoders.base import PIXELS, Claim, DecoderSpec, claim_pixels
from foveate.errors import RequestError
from foveate.images import formats, limits
from foveate.images.decode import decode, decode_regions, read_size
from foveate.images.geometry import Box
from foveate.images.records import MAX_PIXELS, Picture
from foveate.images.upload import Upload
from foveate.library import pictures
from foveate.library.pictures import Fault, Item, Loaded
from foveate.library.runner import MODEL_ID, Runner
from foveate.library.staging import BATCH_BYTES, Staging, address_of
from foveate.settings import Settings
from foveate.system.cores import cpu_quota
from foveate.tasks.base import Selection
from foveate.tasks.signature import Signature

Result: TypeAlias = tuple[Any, ...] | Fault
"""A picture has a result for each selection, or the reason that it has none."""

_WAITING_THREADS = 6  # they wait for the device with their pixels, while the others decode


class Request(NamedTuple):
    """Says what is wanted of every picture in one call."""

    signature: Signature
    selections: tuple[Selection, ...]
    bits: int | None
    max_side: int
    is_unwanted: Callable[[], bool]


class _ForDevice(NamedTuple):
    spec: DecoderSpec
    claim: Claim
    views: list[View]


class Pipeline:
    def __init__(self, runner: Runner, settings: Settings) -> None:
        self._runner, self._settings = runner, settings
        self._decoders = runner.backend.stage.decoders
        self._core_count = cpu_quota()
        self._threads = ThreadPoolExecutor(self._core_count + _WAITING_THREADS, "foveate-decode")
        self._cores = threading.Semaphore(self._core_count)
        self._on_cores: set[Future[Result]] = set()
        self._huge_turn = threading.Lock()  # one huge picture can take gigabytes
        self._stagings: dict[int, Staging] = {}

    def run(self, items: Sequence[Item], request: Request) -> list[Result]:
        """Waits for the results. Several threads call this at once, so that batches overlap."""
        return [each for part in self._loaded(items, request) for each in self._run(part, request)]

    def close(self) -> None:
        """No thread may be in `run`."""
        self._threads.shutdown()
        for staging in self._stagings.values():
            staging.close()

    def _loaded(
        self, items: Sequence[Item], request: Request
    ) -> Iterator[list[tuple[Loaded, Box | None]]]:
        """Reads the files in parts, so that large ones don't fill the memory."""
        part, size, max_bytes = [], 0, self._settings.max_body_bytes
        for item in items:
            part.append((loaded := pictures.load(item, max_bytes), item.box))
            if (size := size + pictures.size_of(loaded)) >= BATCH_BYTES:
                yield part
                part, size = [], 0
                if request.is_unwanted():
                    return
        yield part

    def _run(self, part: list[tuple[Loaded, Box | None]], request: Request) -> list[Result]:
        routes = [self._route(loaded, box, request) for loaded, box in part]
        for_device = [each for each in routes if isinstance(each, _ForDevice)]
        states = iter(self._on_device(for_device, request, staged=True))
        results: list[Result | Future[Result]] = []
        for route, (loaded, box) in zip(routes, part, strict=True):
            if not isinstance(route, _ForDevice):
                results.append(route)
            elif (state := next(states)).status == JobStatus.UNDECODABLE and type(loaded) is bytes:
                results.append(self._to_core(loaded, box, request))
            else:
                results.append(_result_of(state))
        return [each.result() if isinstance(each, Future) else each for each in results]

    def _route(
        self, loaded: Loaded, box: Box | None, request: Request
    ) -> _ForDevice | Future[Result] | Fault:
        if isinstance(loaded, Exception):
            return loaded
        try:
            if isinstance(loaded, Claim):
                return self._for_device(PIXELS, loaded, box, request)
            upload = Upload([loaded])
            if choice := decoders.choose(self._decoders, upload, formats.identify(loaded)):
                spec, claim = choice
                if claim.full_size and box:  # a huge picture is cut before it is shrunk
                    limits.check_megapixels(claim.full_size, self._settings.max_megapixels)
                    if region := spec.claim(upload, box):
                        return self._for_device(spec, region, None, request)
                elif not (claim.core_is_quicker and len(self._on_cores) < self._core_count):
                    return self._for_device(spec, claim, box, request)
        except RequestError as error:
            return error.with_traceback(None)
        return self._to_core(loaded, box, request)

    def _for_device(
        self, spec: DecoderSpec, claim: Claim, box: Box | None, request: Request
    ) -> _ForDevice:
        limits.check_megapixels(claim.full_size or claim[:2], self._settings.max_megapixels)
        model = MODEL_ID, request.signature, request.selections
        views = views_of(claim, [model], [box] if box else (), request.max_side)
        return _ForDevice(spec, claim, views)

    def _on_device(
        self, batch: Sequence[_ForDevice], request: Request, staged: bool
    ) -> list[JobState]:
        """The back end itself copies a picture that is not staged, which takes longer."""
        payloads = [each.claim.payload for each in batch]
        sizes = [sum(map(len, payload)) for payload in payloads]
        addresses = self._staging().put(payloads, sizes) if staged and batch else []
        rest = [
            each[0] if len(each) == 1 else b"".join(each) for each in payloads[len(addresses) :]
        ]
        addresses += map(address_of, rest)
        jobs = [
            Job(
                0,
                Picture(address, 0 if spec is PIXELS else size, *claim[:3]),
                views,
                spec.name,
                claim.slow,
                claim.scratch_bytes,
            )
            for (spec, claim, views), address, size in zip(batch, addresses, sizes, strict=True)
        ]
        return self._runner.run(jobs, request.is_unwanted)

    def _staging(self) -> Staging:
        if (thread := threading.get_ident()) not in self._stagings:
            self._stagings[thread] = Staging(self._runner.backend)
        return self._stagings[thread]

    def _to_core(self, data: bytes, box: Box | None, request: Request) -> Future[Result]:
        future = self._threads.submit(self._on_core, data, box, request)
        self._on_cores.add(future)
        future.add_done_callback(self._on_cores.discard)
        return future

    def _on_core(self, data: bytes, box: Box | None, request: Request) -> Result:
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
            pixels = self._for_device(PIXELS, claim_pixels(picture), box, request)
        except RequestError as error:
            return error.with_traceback(None)
        return _result_of(*self._on_device([pixels], request, staged=False))


def _result_of(state: JobState) -> Result:
    return state.status.error() if state.status else state.outputs[0]
