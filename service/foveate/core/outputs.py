"""Turns a batch of a model's outputs into each job's results."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foveate.backends.base import Inference
from foveate.core.batches import JobState, RunBatch
from foveate.core.jobs import JobStatus
from foveate.tasks.base import RowTask, Selection


class Answered(NamedTuple):
    """The rows of one head that some clients asked for."""

    head: RowTask
    rows: np.ndarray


def postprocess(batch: RunBatch, inference: Inference) -> np.ndarray:
    """Gives a finished row for each view. A job fails if its row is not finite, as FP16 can be."""
    outputs = inference.outputs
    if not np.isfinite(outputs).all():
        for row in (~np.isfinite(outputs).all(axis=1)).nonzero()[0]:
            batch.views[row][0].fail(JobStatus.FAILED)
        outputs = np.nan_to_num(outputs, posinf=0, neginf=0)
    return batch.model.stored.signature.postprocess(outputs)


def hand_out_rows(batch: RunBatch, rows: np.ndarray) -> Iterator[Answered]:
    """Gives each view what it selected. Views that want the same are ranked together."""
    signature = batch.model.stored.signature
    alike: dict[tuple[Selection, ...], list[int]] = defaultdict(list)
    for row, (state, index) in enumerate(batch.views):
        if not state.status:
            alike[state.job.views[index].selections].append(row)
    for selections, places in alike.items():
        some = rows if len(places) == len(rows) else rows[places]
        for selection in selections:
            head, part = signature.rows[selection.head], signature.part(some, selection.head)
            views, part = _within_limit(batch, places, head.count(part, selection), part)
            for (state, index), result in zip(views, head.select(part, selection), strict=True):
                state.outputs[index] += (result,)
            yield Answered(head, part)


def hand_out_picture(batch: RunBatch, inference: Inference) -> None:
    """Gives a style's one view its pixels, or a JPEG's bytes."""
    ((state, index),), (picture,) = batch.views, inference.outputs
    state.outputs[index] = (picture.tobytes() if inference.is_jpeg else picture,)


def _within_limit(
    batch: RunBatch, places: list[int], counts: list[int], rows: np.ndarray
) -> tuple[list[tuple[JobState, int]], np.ndarray]:
    """Fails the jobs that would get too many predictions, before any time goes into ranking."""
    views, kept = [batch.views[place] for place in places], []
    for row, (state, _) in enumerate(views):
        state.predictions += counts[row]
        if state.predictions > state.job.max_predictions:
            state.fail(JobStatus.TOO_MANY_PREDICTIONS)
        if not state.status:
            kept.append(row)
    return (views, rows) if len(kept) == len(views) else ([views[at] for at in kept], rows[kept])
