"""Runs a model on generated pictures. It must pass here before it is stored or served."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foveate.errors import ModelError
from foveate.images.samples import Sample, sample
from foveate.repository.reference import Reference
from foveate.tasks.planes import preprocess
from foveate.tasks.signature import Signature

_MAX_PULL = 1e-5  # of a row's size: the same kernels on the same numbers should differ in nothing


class Checked(NamedTuple):
    outputs: list[np.ndarray]
    """The outputs for the self-check's two pictures. A GPU's engines must agree with these."""
    unbatchable: str = ""
    """Why the model must run one picture at a time, if it must."""


def check(reference: Reference) -> Checked:
    """Raises ModelError unless the model's outputs make sense."""
    signature = reference.signature

    def run(samples: Sequence[Sample]) -> np.ndarray:
        window = signature.window(samples[0].size, max(samples[0].size))
        return reference.infer(np.stack([prepare(each, signature) for each in samples]), window)

    alone = answers(run)
    signature.check_sense(alone)
    if reference.batches:
        try:
            _check_batches(run, signature, alone)
        except ModelError as error:
            return Checked(alone, f"In a batch of two: {error}. Running one picture at a time")
    return Checked(alone)


def prepare(picture: Sample, signature: Signature) -> np.ndarray:
    """The planes that the model gets for a generated picture."""
    window = signature.window(picture.size, max(picture.size))
    return preprocess(picture.bgr, window, signature.input)


def answers(run: Callable[[Sequence[Sample]], np.ndarray], batch: int = 1) -> list[np.ndarray]:
    """The output for each of two pictures, taken from the end of a batch of that size."""
    pair = [sample(0), sample(1)]
    # The other picture fills the batch, so that rows which get mixed up are seen.
    return [np.array(run([pair[1 - i]] * (batch - 1) + [pair[i]])[-1]) for i in (0, 1)]


def _check_batches(
    run: Callable[[Sequence[Sample]], np.ndarray], signature: Signature, alone: list[np.ndarray]
) -> None:
    """A dull picture beside a harsh one shows a graph that takes a batch's range or mean."""
    pair = [sample(0), sample(1)]
    dull = pair[0]._replace(bgr=pair[0].bgr // 4 + 32)
    harsh = pair[1]._replace(bgr=pair[1].bgr // 128 * 255)
    calm, pulled = (run([neighbour, dull])[1] for neighbour in (dull, harsh))
    if np.linalg.norm(calm - pulled) > _MAX_PULL * np.linalg.norm(calm):
        raise ModelError("A picture's output depends on the picture beside it")
    signature.compare(list(run(pair)), alone)
