"""The cache remembers a model's faults, and never the host's."""

import pytest

from foveate.backends.cuda.engines.cache import TransientBuildError
from foveate.errors import ModelError
from foveate.repository.store import Store
from tests.support.recipes import recipe_for

builder = pytest.importorskip("foveate.backends.cuda.builder", exc_type=ImportError)

# As TensorRT-RTX 1.4 reported it on a crowded H100.
NO_STREAM = "IBuilder::buildSerializedNetwork: Error Code 1: Cuda Runtime (In ScopedCudaStream)"


def test_a_builder_that_gets_no_gpu_fails_in_passing(classifier_folder, tmp_path, monkeypatch):
    stored = Store(classifier_folder).open("quadrants")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with pytest.raises(TransientBuildError, match="CUDA does not start"):
        builder.build(stored, recipe_for(stored.manifest, "fp16"), tmp_path, print, "plain")


@pytest.mark.parametrize(
    ("error", "lasts"),
    [
        (ModelError("The model's output is not finite"), True),
        (ModelError("TensorRT refuses the graph: Plugin not found"), True),
        (ModelError(f"TensorRT can't build the engine: {NO_STREAM}"), False),
        (ModelError("TensorRT can't start the engine: Error Code 2: OutOfMemory"), False),
        (OSError("No space left on device"), False),
        (RuntimeError("Anything unforeseen"), False),
    ],
)
def test_only_a_verdict_on_the_model_lasts(error, lasts):
    assert builder.is_models_fault(error) == lasts
