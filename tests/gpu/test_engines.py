"""The GPU's back end in this process, with one small cache for all of these tests."""

import gc
import threading
import weakref

import numpy as np
import pytest

from foveate.backends import selfcheck
from foveate.backends.cuda import capture
from foveate.errors import ModelError
from foveate.repository.checks import check
from foveate.repository.reference import Reference
from foveate.repository.store import Store
from foveate.settings import Settings
from tests.support.recipes import rtx
from tests.support.server import wait_for


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def stored(classifier_folder):
    return Store(classifier_folder).open("quadrants")


@pytest.fixture
def load(stored, cache):
    from foveate.backends.cuda.backend import CudaBackend

    def load(*sizes):
        settings = Settings(cache=cache, batch_sizes=sizes, decoder="cpu", gpu_megapixels=68)
        backend = CudaBackend("cuda:0", settings)
        model = backend.load(stored, print)
        model.stage = backend.stage  # for `assert_right`
        return model

    return load


@pytest.fixture
def assert_right(stored):
    expected = check(Reference(stored)).outputs

    def assert_right(model, batch):
        got = selfcheck.answers(model, stored.signature, model.stage, batch)
        np.testing.assert_allclose(got, expected, atol=0.05)

    return assert_right


def test_sizes_join_while_the_first_serves_and_a_warm_start_has_them_all(load, assert_right):
    model = load(1, 4)
    assert model.batch_sizes == [1]
    assert model.fallbacks == {"batch_sizes": "Still building engines for batches of 4"}

    def built():
        assert_right(model, model.batch_sizes[-1])
        return "Still building" not in model.fallbacks.get("batch_sizes", "")

    wait_for(built, 120)
    for each in (model, load(1, 4)):
        assert (each.batch_sizes, each.fallbacks) == ([1, 4], {})
        for batch in (1, 2, 4):
            assert_right(each, batch)


def test_a_closed_model_is_freed_without_the_collector_and_its_build_ends(load, cache):
    model = load(1, 3)
    wait_for(lambda: list(cache.rglob("draft")))
    engine = weakref.ref(model.engine)
    model.close()
    gc.disable()
    try:
        del model
        wait_for(lambda: engine() is None, 5)
    finally:
        gc.enable()
    wait_for(lambda: not list(cache.rglob("draft")))
    assert not list(cache.rglob("batch-3.plan"))


def test_a_model_is_not_freed_during_a_capture(load):
    model = load(1)
    closing = threading.Thread(target=model.close)
    with capture.alone():
        closing.start()
        closing.join(0.5)
        assert hasattr(model, "engine")
    closing.join()
    assert not hasattr(model, "engine")


def test_an_engine_that_cannot_be_captured(load, assert_right, monkeypatch):
    from foveate.backends.cuda.models import rows as models

    enqueue = models.Engine.enqueue

    def enqueue_and_wait(*arguments):
        enqueue(*arguments)
        arguments[-1].synchronize()  # CUDA refuses this during a capture

    monkeypatch.setattr(models.Engine, "enqueue", enqueue_and_wait)
    monkeypatch.setattr(models, "starts_early", lambda: False)
    model = load(1)
    assert "can't be captured" in model.fallbacks["cuda_graph"]
    assert_right(model, 1)

    monkeypatch.setattr(models, "starts_early", lambda: True)
    with pytest.raises(ModelError, match="wrong answers"):
        load(1)


def test_a_library_whose_builds_fail_yields_to_the_next(load, assert_right, monkeypatch):
    from foveate.backends.cuda.engines import libraries

    absent = libraries.Library("no-such-library", "no-such-library 1")
    choice = libraries.Preference([absent, libraries.Library(rtx().name, rtx().title)], None, "")
    monkeypatch.setattr(libraries, "choose", lambda setting: choice)
    model = load(1)
    assert (model.runtime, model.precision) == (rtx().title, "fp16")
    assert "no_such_library" in model.fallbacks["runtime"]
    assert_right(model, 1)
