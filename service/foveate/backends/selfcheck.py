"""Runs the generated pictures through a back end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from foveate.backends.base import DecodeStage, Model
from foveate.images.records import VIEW, Views
from foveate.images.samples import Sample
from foveate.repository import checks
from foveate.tasks.signature import Signature


@contextmanager
def views_of(
    samples: Sequence[Sample], signature: Signature, stage: DecodeStage
) -> Iterator[Views]:
    with stage.uploaded([sample.bgr for sample in samples]) as addresses:
        rows = [
            (address, 0, *size, 1, 0, 0, *size, *signature.window(size, max(size)))
            for address, size in zip(addresses, (s.size for s in samples), strict=True)
        ]
        yield np.array(rows, VIEW)


def answers(
    model: Model, signature: Signature, stage: DecodeStage, batch: int = 1
) -> list[np.ndarray]:
    def run(samples: Sequence[Sample]) -> np.ndarray:
        with views_of(samples, signature, stage) as views:
            return model.run(views).outputs

    return checks.answers(run, batch)
