"""These Predictors use `device="auto"`, so on a GPU host the same tests cover the GPU."""

from contextlib import ExitStack

import pytest

import foveate
from tests.support import every_task


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return every_task.store(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="package")
def quadrants(folder):
    """It is shared, so a test must leave it open."""
    with foveate.Predictor("quadrants", models=folder, batch_sizes=[1, 16]) as predictor:
        yield predictor


@pytest.fixture
def load(folder):
    with ExitStack() as stack:

        def load(model, **settings):
            settings = {"models": folder, "batch_sizes": [1]} | settings
            return stack.enter_context(foveate.Predictor(model, **settings))

        yield load
