"""The cache remembers a model's faults, and never the host's."""

import threading

import pytest

from foveate.backends.cuda.engines.cache import TransientBuildError
from foveate.errors import ModelError
from foveate.repository.store import Store
from tests.support.recipes import recipe_for
from tests.support.server import with_module

builder = pytest.importorskip("foveate.backends.cuda.builder", exc_type=ImportError)

# As TensorRT-RTX 1.4 reported it on a crowded H100.
NO_STREAM = "IBuilder::buildSerializedNetwork: Error Code 1: Cuda Runtime (In ScopedCudaStream)"

# As users of standard TensorRT have reported them.
NO_KERNEL = "Error Code 10: Internal Error (Could not find any implementation for node Conv_9.)"
SKIPPED = "Skipping tactic 9 due to insufficient memory on requested size of 1048576000 detected"
LAZY = "CUDA lazy loading is not enabled. Enabling it can significantly reduce device memory usage"

# The builder does this in place of starting CUDA.
INSTEAD = """
import os, resource, time
from foveate.backends.cuda import probes

def instead():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    {}

probes.start_cuda = instead
"""


@pytest.fixture
def build(classifier_folder, tmp_path, monkeypatch):
    def build(instead=None, cancel=None):
        if instead:
            env = with_module(tmp_path, "sitecustomize", INSTEAD.format(instead))
            monkeypatch.setenv("PYTHONPATH", env["PYTHONPATH"])
        stored = Store(classifier_folder).open("quadrants")
        assert stored.digest and stored.signature  # as the worker has them by then
        builder.build(
            stored, recipe_for(stored.manifest, "fp16"), tmp_path, tmp_path, print, cancel
        )

    return build


def test_a_builder_that_gets_no_gpu_fails_in_passing(build, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with pytest.raises(TransientBuildError, match="CUDA does not start"):
        build()


@pytest.mark.parametrize(
    ("last_words", "kind"),
    [
        ("what():  std::bad_alloc", TransientBuildError),
        ("Assertion `dims > 0' failed", ModelError),
        (SKIPPED, ModelError),
        (LAZY, ModelError),
    ],
)
def test_an_abort_lasts_unless_it_was_for_lack_of_memory(build, caplog, last_words, kind):
    with pytest.raises(ModelError, match="SIGABRT") as failure:
        build(f"os.write(2, {last_words.encode()}); os.abort()")
    assert failure.type is kind
    assert last_words in caplog.text


@pytest.mark.parametrize("kind", [ModelError, TransientBuildError])
def test_the_childs_verdict_stands_after_a_routine_warning(build, kind):
    source = f"from {kind.__module__} import {kind.__name__} as Failure"
    with pytest.raises(ModelError, match="any implementation") as failure:
        build(f"{source}; os.write(2, {SKIPPED.encode()}); raise Failure({NO_KERNEL!r})")
    assert failure.type is kind


@pytest.mark.parametrize(
    ("cause", "lacked_memory", "free", "may_fit"),
    [
        (NO_KERNEL, True, 2, True),
        (NO_KERNEL, True, 14, False),
        (NO_KERNEL, False, 2, False),
        ("TensorRT refuses the graph", True, 2, False),
    ],
)
def test_a_layer_with_no_kernel_is_tried_again_only_if_the_card_was_crowded(
    cause, lacked_memory, free, may_fit
):
    assert builder.may_fit_later(cause, lacked_memory, free, total=16) == may_fit


def test_a_cancelled_build_ends_and_is_not_remembered(build):
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(TransientBuildError, match="SIGKILL"):
        build("time.sleep(600)", cancel)


@pytest.mark.parametrize(
    ("cause", "lasts"),
    [
        ("The model's output is not finite", True),
        ("TensorRT refuses the graph: Plugin not found", True),
        (f"TensorRT can't build the engine: {NO_STREAM}", False),
        ("TensorRT can't start the engine: Error Code 2: OutOfMemory", False),
        (NO_KERNEL, True),
        (f"{SKIPPED}; {NO_KERNEL}", True),
        ("Error Code 4: Internal Error (insufficient workspace)", False),
        ("ONNX Runtime failed: Failed to allocate a buffer", False),
    ],
)
def test_only_a_verdict_on_the_model_lasts(cause, lasts):
    assert builder.is_models_fault(builder._FAILED, cause) == lasts
    assert not builder.is_models_fault(builder._TRANSIENT, cause)
