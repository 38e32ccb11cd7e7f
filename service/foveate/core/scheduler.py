"""Keeps a queue for each decoder and each model, and says which batch is next.

It never waits and touches no device. Three rules decide:

- Queues take turns, and so do the jobs in a model's queue.
- A batch is whatever has gathered when a slot comes free. A queue that has batches in flight lets
  more gather first, since a batch costs the CPU about the same whatever its size.
- Pictures are decoded only for models that will soon run them, so a slow model can't fill the
  device's memory.
"""

import bisect
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, islice

from foveate.core.batches import Block, DecodeBatch, JobState, RunBatch
from foveate.core.jobs import JobStatus
from foveate.core.models import LoadedModel
from foveate.decoders.base import DecoderSpec
from foveate.system.allocator import Allocator

_ALIGNMENT = 256
_SLOW_SHARE = 7 / 8  # of the memory, so that quick files never wait for a slow one to end
_BATCHES_AHEAD = 2  # decoding pauses for a model that has this many full batches waiting
# Below this size a padded batch costs little more than an exact one.
_WORTH_TRIMMING, _MIN_FILL = 16, 0.8
_MAX_SHADOW_VIEWS = 64
_SHADOW_SHARE = 0.05  # of the time, for shadows that have answers running beside them
_SHADOW_CREDIT_SECONDS = 0.5

_DecodeKey = tuple[str, bool, tuple[LoadedModel, ...]]
"""Jobs wait together if they have the same decoder, slowness and models."""


class _ModelQueue:
    def __init__(self) -> None:
        self.jobs: deque[tuple[JobState, list[int]]] = deque()
        """Each job comes with the indexes of its views that have not begun."""
        self.views = 0

    def add(self, state: JobState, indexes: list[int]) -> None:
        self.jobs.append((state, indexes))
        self.views += len(indexes)

    def take(self, count: int) -> list[tuple[JobState, int]]:
        """A job with more views than fit goes to the back, so that it holds up no other."""
        taken: list[tuple[JobState, int]] = []
        while room := count - len(taken):
            state, indexes = self.jobs.popleft()
            for index in indexes[:room]:
                taken.append((state, index))
            if len(indexes) > room:
                self.jobs.append((state, indexes[room:]))
        self.views -= count
        return taken


class Scheduler:
    def __init__(
        self, decoders: Mapping[str, DecoderSpec], memory_bytes: int, batch_bytes: int
    ) -> None:
        """Pixels and scratch share `memory_bytes`. A batch of two or more takes `batch_bytes`."""
        self._decoders = decoders
        self._memory, self._memory_bytes = Allocator(memory_bytes), memory_bytes
        self._batch_bytes = batch_bytes
        # A queue that has had its turn moves to the end of its dict, and an empty one is deleted.
        self._to_decode: dict[_DecodeKey, deque[JobState]] = {}
        self._to_run: dict[LoadedModel, _ModelQueue] = {}
        self._to_shadow: dict[LoadedModel, _ModelQueue] = {}
        self._in_flight: dict[object, int] = defaultdict(int)
        """It counts the batches of each decoder's two queues, and of each kind of run."""
        self._running: list[LoadedModel] = []
        self._slow_bytes = 0
        """The slow batches that are in flight hold this much memory."""
        self._finished: list[JobState] = []
        self._last_answer_started = self._shadows_rested_at = 0.0

    def add(self, state: JobState) -> None:
        job = state.job
        state.pixel_bytes = _aligned(3 * job.picture.stored_width * job.picture.stored_height)
        state.scratch_bytes = _aligned(job.scratch_bytes)
        if state.pixel_bytes + state.scratch_bytes > self._memory_bytes:
            state.fail(JobStatus.UNDECODABLE)
        if state.status:
            self._finished.append(state)
            return
        key = job.decoder, job.slow, tuple(state.views_by_model)
        if (queue := self._to_decode.get(key)) is None:
            queue = self._to_decode[key] = deque()
        queue.append(state)

    def add_shadows(self, states: Iterable[JobState], now: float) -> None:
        """Takes jobs that reuse another's pixels. Those that would not run soon are left out."""
        if now + _SHADOW_CREDIT_SECONDS < self._shadows_rested_at:
            return
        waiting = sum(queue.views for queue in self._to_shadow.values())
        for state in islice(states, _MAX_SHADOW_VIEWS - waiting):
            assert state.block
            state.block.users += 1
            self._enqueue(state, self._to_shadow)

    def next_batch(self, now: float) -> DecodeBatch | RunBatch | None:
        """Gives a batch that may start now. Its `end_decode` or `end_run` frees the slot."""
        return self._next_run(now) or self._next_decode() or self._next_shadow(now)

    def end_decode(self, batch: DecodeBatch) -> None:
        self._in_flight[batch.decoder, batch.slow] -= 1
        if batch.slow:
            self._slow_bytes -= sum(each.pixel_bytes + each.scratch_bytes for each in batch.states)
        if batch.scratch:
            self._memory.free(batch.scratch[0])
        for state in batch.states:
            if state.status:
                self._retire(state, state.views_left)
            else:
                self._enqueue(state, self._to_run)

    def end_run(self, batch: RunBatch, now: float) -> None:
        self._in_flight[_kind(batch.model, batch.is_shadow)] -= 1
        self._running.remove(batch.model)
        for state, _ in batch.views:
            self._retire(state, 1)
        # A run can't be stopped once it has begun, so a shadow that was in the way earns a rest.
        if batch.is_shadow and self._last_answer_started > batch.started:
            rest = (now - batch.started) / _SHADOW_SHARE
            self._shadows_rested_at = max(self._shadows_rested_at, batch.started) + rest

    def take_finished(self) -> list[JobState]:
        finished, self._finished = self._finished, []
        return finished

    def drop_unwanted(self, now: float) -> None:
        """Ends the waiting jobs that have failed, been cancelled or missed their deadline."""
        waiting, self._to_decode = self._to_decode, {}
        for queue in waiting.values():
            for state in queue:
                if state.is_wanted(now):
                    self.add(state)
                else:
                    self._finished.append(state)
        self._to_run = self._still_wanted(self._to_run, now)
        self._to_shadow = self._still_wanted(self._to_shadow, now)

    def waiting_views(self) -> Counter[LoadedModel]:
        counts = Counter({model: queue.views for model, queue in self._to_run.items()})
        for queue in self._to_decode.values():
            for state in queue:
                for model, indexes in state.views_by_model.items():
                    counts[model] += len(indexes)
        return counts

    def _next_decode(self) -> DecodeBatch | None:
        for key, queue in self._to_decode.items():
            decoder, slow, models = key
            spec, flying = self._decoders[decoder], self._in_flight[decoder, slow]
            if flying >= spec.slots or any(map(self._has_enough_decoded, models)):
                continue
            # A slow file is worth a batch of its own, and so are a few large ones.
            if len(queue) < flying * spec.gather and not (slow or self._is_large(queue)):
                continue
            if batch := self._place(decoder, slow, list(islice(queue, spec.max_batch))):
                for _ in batch.states:
                    queue.popleft()
                if self._to_decode.pop(key):
                    self._to_decode[key] = queue
                self._in_flight[decoder, slow] += 1
                return batch
        return None

    def _has_enough_decoded(self, model: LoadedModel) -> bool:
        """It counts jobs, not views, or one job of many boxes would keep all others out."""
        queue = self._to_run.get(model)
        return queue is not None and len(queue.jobs) >= _BATCHES_AHEAD * model.model.batch_sizes[-1]

    def _is_large(self, states: Iterable[JobState]) -> bool:
        return sum(state.pixel_bytes for state in states) >= self._batch_bytes // 10

    def _place(self, decoder: str, slow: bool, states: list[JobState]) -> DecodeBatch | None:
        """Finds memory for as many of the first jobs as it can."""
        pixels = [*accumulate([state.pixel_bytes for state in states], initial=0)]
        scratch = [*accumulate([state.scratch_bytes for state in states], initial=0)]
        sizes = [a + b for a, b in zip(pixels, scratch, strict=True)]
        count = max(1, bisect.bisect(sizes, self._batch_bytes) - 1)
        if slow and self._slow_bytes:
            room = _SLOW_SHARE * self._memory_bytes - self._slow_bytes
            if (count := min(count, bisect.bisect(sizes, room) - 1)) < 1:
                return None
        while (start := self._memory.allocate(sizes[count])) is None:
            self._to_shadow = self._still_wanted(self._to_shadow, float("inf"))
            if not (count := count // 2):
                return None
        if scratch[count]:  # it is freed before the pixels are
            self._memory.split(start, pixels[count])
        self._slow_bytes += sizes[count] * slow
        block = Block(start, count)
        for state in states[:count]:
            state.block = block
        targets = [start + offset for offset in pixels[:count]]
        spare = [start + pixels[count] + offset for offset in scratch[:count] if scratch[count]]
        return DecodeBatch(decoder, slow, states[:count], targets, spare)

    def _next_run(self, now: float) -> RunBatch | None:
        for loaded, queue in self._to_run.items():
            model = loaded.model
            has_slot = self._in_flight[_kind(loaded, False)] < model.slots
            if has_slot and queue.views >= self._running.count(loaded) * model.gather:
                self._last_answer_started = now
                return self._start_run(self._to_run, loaded, now)
        return None

    def _next_shadow(self, now: float) -> RunBatch | None:
        if self._to_run or self._in_flight["shadow"] or not self._to_shadow:
            return None
        return self._start_run(self._to_shadow, next(iter(self._to_shadow)), now)

    def _start_run(
        self, queues: dict[LoadedModel, _ModelQueue], model: LoadedModel, now: float
    ) -> RunBatch:
        queue, is_shadow = queues.pop(model), queues is self._to_shadow
        views = queue.take(run_length(queue.views, model.model.batch_sizes))
        if queue.views:
            queues[model] = queue
        self._in_flight[_kind(model, is_shadow)] += 1
        self._running.append(model)
        return RunBatch(model, is_shadow, views, now)

    def _enqueue(self, state: JobState, queues: dict[LoadedModel, _ModelQueue]) -> None:
        for model, indexes in state.views_by_model.items():
            if model not in queues:
                queues[model] = _ModelQueue()
            queues[model].add(state, indexes)

    def _still_wanted(
        self, queues: dict[LoadedModel, _ModelQueue], now: float
    ) -> dict[LoadedModel, _ModelQueue]:
        kept = {model: _ModelQueue() for model in queues}
        for model, queue in queues.items():
            for state, indexes in queue.jobs:
                if state.is_wanted(now):
                    kept[model].add(state, indexes)
                else:
                    self._retire(state, len(indexes))
        return {model: queue for model, queue in kept.items() if queue.views}

    def _retire(self, state: JobState, views: int) -> None:
        state.views_left -= views
        if state.views_left:
            return
        assert state.block
        state.block.users -= 1
        if not state.block.users:
            self._memory.free(state.block.offset)
        if not state.expected:
            self._finished.append(state)


def run_length(waiting: int, sizes: Sequence[int]) -> int:
    """Says how many views an engine should take. The rest wait, so that few rows are padding."""
    index = bisect.bisect_left(sizes, count := min(waiting, sizes[-1]))
    if index and sizes[index - 1] >= _WORTH_TRIMMING and count < _MIN_FILL * sizes[index]:
        return sizes[index - 1]
    return count


def _kind(model: LoadedModel, is_shadow: bool) -> str:
    """Each kind of run has slots of its own, so that a slow style or shadow delays no label."""
    return "shadow" if is_shadow else "style" if model.stored.signature.is_style else "rows"


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
