"""Batch sizes join a model that is serving."""

import queue
import threading
import weakref

from foveate.backends.cuda.engines.sizes import OtherSizes, build_order
from foveate.errors import ModelError
from tests.support.server import wait_for


class Model:
    def __init__(self):
        self.sizes, self.fallbacks = [1], {"precision": "FP32"}


class Builds:
    """Each build waits until the test says how it ends."""

    def __init__(self, model, built=()):
        self.begun, self.ends, self.closed = queue.Queue(), queue.Queue(), threading.Event()
        others = OtherSizes(model, [32, 16, 4], self.build, self.add, self.closed)
        others.start(lambda size: size in built)

    def build(self, size):
        self.begun.put(size)
        if error := self.ends.get(timeout=60):
            raise error

    def add(self, model, size):
        model.sizes = sorted([*model.sizes, size])


def test_the_smallest_comes_first_and_then_the_largest():
    assert build_order([4, 1, 32, 16], None) == [1, 32, 16, 4]
    assert build_order([1, 4, 16, 32], 8) == [1, 8, 4]


def test_a_warm_start_has_every_size_at_once():
    Builds(model := Model(), built=[4, 16, 32])
    assert (model.sizes, model.fallbacks) == ([1, 4, 16, 32], {"precision": "FP32"})


def test_missing_sizes_are_reported_until_they_are_in():
    builds = Builds(model := Model(), built=[16])
    assert model.sizes == [1, 16]
    assert model.fallbacks["batch_sizes"] == "Still building engines for batches of 4, 32"
    builds.ends.put(None)
    builds.ends.put(None)
    wait_for(lambda: model.fallbacks == {"precision": "FP32"})
    assert model.sizes == [1, 4, 16, 32]


def test_a_size_that_fails_stays_reported_and_stops_no_other():
    builds = Builds(model := Model())
    for end in (ModelError("out of memory"), None, None):
        builds.ends.put(end)
    wait_for(lambda: model.fallbacks["batch_sizes"] == "No engine for batches of 32: out of memory")
    assert model.sizes == [1, 4, 16]


def test_a_closed_model_is_freed_in_the_middle_of_a_build_and_gets_no_more():
    threads = set(threading.enumerate())
    builds = Builds(model := Model())
    (background,) = set(threading.enumerate()) - threads
    assert builds.begun.get(timeout=60) == 32
    builds.closed.set()
    gone = weakref.ref(model)
    del model
    assert gone() is None
    builds.ends.put(ModelError("killed"))
    background.join()
    assert builds.begun.empty()
