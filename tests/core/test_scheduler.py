"""The scheduler's rules, on plain data."""

import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.core.batches import DecodeBatch, JobState, RunBatch
from foveate.core.jobs import Job, JobStatus
from foveate.core.models import LoadedModel
from foveate.core.scheduler import Scheduler, run_length
from foveate.decoders.base import DecoderSpec
from foveate.images.records import Picture

PICTURE_BYTES = 3 * 16 * 16
SPECS = {"eager": DecoderSpec("eager", "", None, gather=1), "lazy": DecoderSpec("lazy", "", None)}


def model(sizes=(1, 4), slots=1, gather=1, is_style=False):
    stored = SimpleNamespace(signature=SimpleNamespace(is_style=is_style))
    return LoadedModel(None, SimpleNamespace(batch_sizes=sizes, slots=slots, gather=gather), stored)


def job(*models, boxes=1, decoder="eager", **fields):
    views = [None] * (boxes * len(models))
    state = JobState(Job(0, Picture(0, 0, 16, 16, 1), views, decoder, **fields))
    for place, each in enumerate(models):
        state.views_by_model[each] = list(range(place * boxes, (place + 1) * boxes))
    return state


def scheduler_with(*states, pictures=3000):
    scheduler = Scheduler(SPECS, pictures * PICTURE_BYTES, pictures * PICTURE_BYTES // 3)
    for state in states:
        scheduler.add(state)
    return scheduler


def next_run(scheduler, now=0):
    """Ends each decode at once."""
    while isinstance(batch := scheduler.next_batch(now), DecodeBatch):
        scheduler.end_decode(batch)
    return batch


def shadow_of(batch, version):
    state = job(version, deadline=1)
    state.block, state.expected = batch.views[0][0].block, "a row"
    return state


def test_a_batch_is_what_gathered_while_the_slot_was_taken():
    one = model()
    scheduler = scheduler_with(job(one))
    first = next_run(scheduler)
    for _ in range(3):
        scheduler.add(job(one))
    assert next_run(scheduler) is None
    scheduler.end_run(first, 0)
    assert (len(first.views), len(next_run(scheduler).views)) == (1, 3)


@pytest.mark.parametrize(("slow", "needed"), [(False, 16), (True, 1)])
def test_a_second_decode_waits_for_more_files_unless_they_are_slow(slow, needed):
    one = model()
    scheduler = scheduler_with(job(one, decoder="lazy", slow=slow))
    assert scheduler.next_batch(0)
    for _ in range(needed):
        assert scheduler.next_batch(0) is None
        scheduler.add(job(one, decoder="lazy", slow=slow))
    assert len(scheduler.next_batch(0).states) == needed


def test_a_second_run_waits_for_more_views():
    one = model(slots=2, gather=3)
    scheduler = scheduler_with(job(one))
    assert next_run(scheduler)
    for _ in range(3):
        assert next_run(scheduler) is None
        scheduler.add(job(one))
    assert len(next_run(scheduler).views) == 3


def test_slow_files_take_no_slot_from_quick_ones():
    one, scheduler = model(), scheduler_with()
    for _ in range(3):
        scheduler.add(job(one, slow=True))
        last = scheduler.next_batch(0)
    scheduler.add(quick := job(one))
    assert (last, scheduler.next_batch(0).states) == (None, [quick])


def test_slow_files_leave_memory_for_quick_ones():
    one = model(sizes=(64,))
    large = [
        job(one, slow=True, decoder=name, scratch_bytes=PICTURE_BYTES) for name in [*SPECS] * 30
    ]
    scheduler = scheduler_with(*large, pictures=48)
    assert sum(len(each.states) for each in iter(lambda: scheduler.next_batch(0), None)) == 21
    scheduler.add(quick := job(one))
    assert scheduler.next_batch(0).states == [quick]


@pytest.mark.parametrize("same_model", [True, False])
def test_a_job_of_many_boxes_lets_others_in_between_its_batches(same_model):
    one = model(sizes=(4,))
    small = job(one if same_model else model())
    scheduler = scheduler_with(job(one, boxes=7 if same_model else 256))
    batch = next_run(scheduler)
    scheduler.add(small)
    for _ in range(2):
        assert next_run(scheduler) is None
        scheduler.end_run(batch, 0)
        batch = next_run(scheduler)
        if small in [state for state, _ in batch.views]:
            return
    pytest.fail("The small job waits for all the boxes")


def test_a_job_of_many_boxes_keeps_no_picture_of_its_model_from_being_decoded():
    one = model(sizes=(4,))
    scheduler = scheduler_with(job(one, boxes=256))
    assert next_run(scheduler)
    scheduler.add(small := job(one))
    assert scheduler.next_batch(0).states == [small]


def test_a_style_takes_no_slot_from_labels():
    scheduler = scheduler_with(job(model(is_style=True)), job(model(is_style=True)))
    assert next_run(scheduler)
    scheduler.add(job(labels := model()))
    assert next_run(scheduler).model is labels


def test_nothing_more_is_decoded_for_a_model_that_has_enough_to_do():
    slow = model(sizes=(1,))
    scheduler = scheduler_with(*(job(slow) for _ in range(3)))
    assert next_run(scheduler)
    scheduler.add(job(slow))
    scheduler.add(other := job(model()))
    assert scheduler.next_batch(0).states == [other]
    assert scheduler.next_batch(0) is None
    assert scheduler.waiting_views()[slow] == 3


@pytest.mark.parametrize("deadline", [5, math.inf])
def test_the_rest_of_an_unwanted_job_is_dropped_once_its_batch_has_ended(deadline):
    state = job(model(), boxes=256, deadline=deadline)
    batch = next_run(scheduler := scheduler_with(state))
    if deadline == math.inf:
        state.cancel()
    scheduler.drop_unwanted(6)
    assert scheduler.take_finished() == []
    scheduler.end_run(batch, 6)
    assert (scheduler.take_finished(), state.status) == ([state], JobStatus.DROPPED)
    assert scheduler.next_batch(6) is None


def test_a_file_that_can_never_fit_is_left_to_the_cpu():
    state = job(model(), scratch_bytes=3 * PICTURE_BYTES)
    assert scheduler_with(state, pictures=3).take_finished() == [state]
    assert state.status == JobStatus.UNDECODABLE


@pytest.mark.parametrize("in_the_way", [False, True])
def test_a_shadow_runs_last_and_rests_after_it_had_answers_beside_it(in_the_way):
    one, version = model(sizes=(1,)), model()
    batch = next_run(scheduler := scheduler_with(job(one), job(one)))
    scheduler.add_shadows([shadow_of(batch, version)], 0)
    assert next_run(scheduler) is None
    scheduler.end_run(batch, 0)
    batch, shadow = next_run(scheduler), next_run(scheduler)
    assert (batch.model, shadow.model) == (one, version)
    if in_the_way:
        scheduler.end_run(batch, 0)
        scheduler.add(job(one))
        batch = next_run(scheduler, 0.1)
    scheduler.end_run(shadow, 0.3)
    scheduler.add_shadows([shadow_of(batch, version)], 0.4)
    assert (next_run(scheduler, 0.4) is None) == in_the_way


@pytest.mark.parametrize(("waiting", "taken"), [(3, 3), (5, 5), (20, 16), (26, 26), (99, 64)])
def test_an_engine_gets_little_padding(waiting, taken):
    assert run_length(waiting, [1, 4, 16, 32, 64]) == taken


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 99)), max_size=80))
def test_each_job_finishes_once_and_no_memory_is_shared_or_lost(steps):
    models = [model(slots=2), model(), model(sizes=(1,), is_style=True)]
    scheduler, states, flying, finished = scheduler_with(pictures=9), [], [], []
    pixels, ran = {}, set()

    def advance(which):
        while batch := scheduler.next_batch(0):
            flying.append(batch)
            if isinstance(batch, DecodeBatch):
                pixels.update(zip(batch.states, batch.targets, strict=True))
            else:
                assert ran.isdisjoint(batch.views)
                ran.update(batch.views)
        scratch = [at for each in flying if isinstance(each, DecodeBatch) for at in each.scratch]
        assert len({*pixels.values(), *scratch}) == len(pixels) + len(scratch)
        if flying and isinstance(batch := flying.pop(which % len(flying)), RunBatch):
            scheduler.end_run(batch, 0)
        elif batch:
            scheduler.end_decode(batch)
        scheduler.drop_unwanted(0)
        for state in scheduler.take_finished():
            finished.append(state)
            pixels.pop(state, None)

    for action, number in steps:
        if action < 5:
            decoder, scratch = ("lazy", PICTURE_BYTES) if number % 2 else ("eager", 0)
            chosen = models[number % 3 :][: 1 + action % 2]
            states.append(job(*chosen, boxes=1 + action, decoder=decoder, scratch_bytes=scratch))
            scheduler.add(states[-1])
        elif action == 5 and states:
            states[number % len(states)].cancel()
        else:
            advance(number)
    for _ in range(12 * len(states)):
        advance(0)
    assert sorted(map(id, finished)) == sorted(map(id, states))
    assert all((each, 0) in ran for each in states if not each.status)
    scheduler.add(whole := job(models[0], scratch_bytes=8 * PICTURE_BYTES))
    assert scheduler.next_batch(0).states == [whole]
