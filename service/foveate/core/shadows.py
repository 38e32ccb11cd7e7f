"""Makes jobs for a shadow version on pixels that have been answered, and compares its results."""

import random
from collections.abc import Iterator

import numpy as np

from foveate.core.batches import JobState, RunBatch
from foveate.core.jobs import Job, View
from foveate.core.models import LoadedModel, Shadow
from foveate.images.records import GEOMETRY_BYTES
from foveate.tasks.agreement import Agreement

_PATIENCE_SECONDS = 1  # a job that finds no free moment by then is dropped


def draw(batch: RunBatch, rows: np.ndarray, now: float) -> Iterator[JobState]:
    """Gives a job for each view in the shadow's share of an answered batch."""
    if not (shadow := batch.model.shadow):
        return
    signature = shadow.loaded.stored.signature
    for (answered, index), row in zip(batch.views, rows, strict=True):
        if answered.status or 100 * random.random() >= shadow.percent:
            continue
        view = answered.job.views[index]
        window = signature.window(view.box.size, 0)  # it may prepare a picture in another way
        view = View(view.model, view.selections, GEOMETRY_BYTES.pack(*view.box, *window))
        state = JobState(Job(0, answered.job.picture, [view], deadline=now + _PATIENCE_SECONDS))
        state.block, state.decoded, state.pixels = answered.block, answered.decoded, answered.pixels
        state.views_by_model[shadow.loaded] = [0]
        state.expected = shadow, batch.model, row
        yield state


def compare(batch: RunBatch, rows: np.ndarray) -> Iterator[bool]:
    """Says for each view whether the shadow agrees on every head that the client asked for."""
    for (state, _), row in zip(batch.views, rows, strict=True):
        assert state.expected
        shadow, answering, expected = state.expected
        if state.status:
            raise ArithmeticError("Its output is not finite")
        heads = [selection.head for selection in state.job.views[0].selections]
        agrees = all(_agrees(shadow, answering, head, expected, row) for head in heads)
        shadow.comparisons += 1
        shadow.agreements += agrees
        yield agrees


def _agrees(
    shadow: Shadow, answering: LoadedModel, head: str, expected: np.ndarray, row: np.ndarray
) -> bool:
    first, second = answering.stored.signature, shadow.loaded.stored.signature
    if not (counterpart := second.counterpart(first, head)):
        return False
    if head not in shadow.judges:
        shadow.judges[head] = Agreement(first.rows[head], second.rows[counterpart])
    rows = first.part(expected[None], head), second.part(row[None], counterpart)
    return bool(shadow.judges[head].judge(*rows)[0])
