"""The loop on the CPU's back end, with no server."""

import gc
import logging
import weakref

import numpy as np
import pytest

from foveate.backends.devices import open_backend
from foveate.core.batches import JobState
from foveate.core.jobs import Job, JobStatus, views_of
from foveate.core.loop import Loop
from foveate.core.models import LoadedModel, ModelKey
from foveate.decoders.base import Claim
from foveate.images.records import Picture
from foveate.repository.store import Store
from foveate.settings import Settings


@pytest.fixture
def no_collector():
    """A worker seldom runs it. pytest would also keep a logged exception."""
    gc.disable()
    logging.disable()
    yield
    logging.disable(logging.NOTSET)
    gc.enable()


@pytest.mark.parametrize("status", [JobStatus.FAILED, JobStatus.DROPPED])
def test_a_run_that_fails_or_is_interrupted_keeps_nothing_alive(
    classifier_folder, no_collector, status
):
    stored, backend = Store(classifier_folder).open("quadrants"), open_backend("cpu", Settings())
    model, pixels = backend.load(stored, print), np.zeros((8, 8, 3), np.uint8)
    loop = Loop(
        backend, {0: LoadedModel(ModelKey("quadrants", "1", ""), model, stored)}, Settings()
    )
    views = views_of(Claim(8, 8, 1, ()), [(0, stored.signature, ())])
    arrived = [JobState(Job(0, Picture(pixels.ctypes.data, 0, 8, 8, 1), views))]
    state = weakref.ref(arrived[0])

    def run(*_):
        state().fail(status)
        raise RuntimeError("It was cut short")

    model.run = run
    while not loop.step([arrived.pop()] if arrived else []):
        loop.wait()
    assert state() is None
