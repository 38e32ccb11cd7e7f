"""These Predictors use `device="auto"`, so on a GPU host the same tests cover the GPU."""

from contextlib import ExitStack

import pytest

import foveate
from foveate.repository.manifest import Manifest
from tests.support import heads, models


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    """It has each task, heads, and a "pair" whose version in use, 2, is negated."""
    folder = tmp_path_factory.mktemp("models")
    negated = models.quadrants(after=[models.node("Neg", ["logits"], ["output"])])
    embedder = Manifest(format=2, task="embed", input={"size": (32, 32)}, output={"size": 13})
    models.store(folder / "quadrants", models.quadrants(), models.classifier_manifest())
    models.store(folder / "pair", models.quadrants(), models.classifier_manifest())
    models.store(folder / "pair/2", negated, models.classifier_manifest())
    (folder / "pair/versions.toml").write_text("use = [2, 1]\nlast = 2\n")
    models.store(folder / "vector", models.quadrants(), embedder)
    models.store(folder / "tint", models.style_net(), models.style_manifest())
    heads.store(folder / "heads")
    return folder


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
