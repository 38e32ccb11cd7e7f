import signal

import httpx
import numpy as np
import pytest

from tests.support import models
from tests.support.pictures import CORNERS, JPEG, assert_close
from tests.support.recipes import usual_library
from tests.support.server import foveate, problem, wait_for, with_module

# Loaded into the worker, to give it a real fault on request.
FAULT = """
import signal, sys

def fault(*_):
    import cupy
    code = 'extern "C" __global__ void fault(int* nowhere) { *nowhere = 1; }'
    cupy.RawKernel(code, "fault")((1,), (1,), (8,))

if "foveate.worker" in sys.orig_argv:
    signal.signal(signal.SIGUSR1, fault)
"""

# Offers the plugin to any runtime.
OFFER = """
from foveate.backends.cuda.engines import libraries

libraries.Library.no_plugins = None
"""

# Kills the builder that takes the offer up.
CRASH = f"""{OFFER}
import os, sys
from foveate.backends.cuda.engines import plugin

if "foveate.backends.cuda.builder" in sys.orig_argv:
    plugin.register = lambda runtime: os.abort()
"""

# The worker has its GPU, but its builder gets none, as on a crowded card.
NO_GPU_FOR_THE_BUILDER = """
import os, sys

if "foveate.backends.cuda.builder" in sys.orig_argv:
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
"""


def test_a_build_that_found_no_room_is_tried_again_at_the_next_start(start, tmp_path):
    settings = {"cache": tmp_path / "cache", "batch_sizes": 1}
    env = with_module(tmp_path, "sitecustomize", NO_GPU_FOR_THE_BUILDER)
    crowded = start(ready=False, env=env, **settings)
    assert crowded.process.wait(240) == 2
    assert "CUDA does not start" in crowded.log.splitlines()[-1]
    assert start(**settings).models()["quadrants"]["precision"] == "fp16"


def test_a_cuda_error_replaces_the_worker(start, tmp_path):
    server = start(env=with_module(tmp_path, "sitecustomize", FAULT))
    server.worker.send_signal(signal.SIGUSR1)

    def replaced():
        assert server.classify(JPEG).status_code in (200, 503)
        return server.metric("foveate_worker_restarts_total") == 1

    wait_for(replaced)
    assert "illegal" in server.log.lower()
    wait_for(lambda: httpx.get(f"{server.url}/readyz").is_success)
    assert_close(models.seen(server, JPEG), CORNERS)


def test_a_gpu_without_its_libraries_is_an_error(tmp_path, classifier_folder):
    hidden = with_module(tmp_path, "sitecustomize", "import sys; sys.modules['cupy'] = None")
    result = foveate("serve", "--port", 0, "--models", classifier_folder, env=hidden)
    assert result.returncode == 2
    assert "[gpu]" in result.stderr.splitlines()[-1]


def test_a_first_build_shows_progress_and_a_corrupt_cache_is_rebuilt(start, tmp_path):
    settings = {"cache": tmp_path, "batch_sizes": 1}
    first = start(ready=False, **settings).wait_until_listening()
    wait_for(lambda: "building fp16 engine" in first.http.get("/readyz").text)
    assert problem(first.classify(JPEG)) == (503, "not_ready")
    first.wait_until_ready()
    (plan,) = tmp_path.rglob("*.plan")
    plan.write_bytes(plan.read_bytes()[:-9])
    second = start(**settings)
    assert "damaged" in second.log
    assert_close(models.seen(second, JPEG), CORNERS)


def test_a_model_that_overflows_fp16_is_served_in_fp32(start, tmp_path):
    overflowing = models.quadrants(
        before=[
            models.node("Mul", ["input", "large"], ["scaled"]),
            models.node("Conv", ["scaled", "grow"], ["grown"]),
            models.node("Relu", ["grown"], ["held"]),
            models.node("Conv", ["held", "shrink"], ["shrunk"]),
            models.node("Div", ["shrunk", "large"], ["x"]),
        ],
        constants={
            "large": np.float32(1000),
            "grow": np.eye(3, dtype="f4")[..., None, None] * 1000,
            "shrink": np.eye(3, dtype="f4")[..., None, None] / 1000,
        },
    )
    models.store(tmp_path / "large", overflowing, models.classifier_manifest(max_batch=1))
    server = start(models=tmp_path)
    assert server.models()["large"]["precision"] == "fp32"
    assert "FP16 failed" in server.models()["large"]["fallbacks"]["precision"]
    assert "FP16 failed" in server.log
    assert server.metric("foveate_fallback", part="precision") == 1
    assert_close(models.seen(server, JPEG), CORNERS)


def test_models_says_which_instance_norm_runs_and_why(server):
    style = server.models()["tint"]
    assert style["instance_norm"] == ("native" if usual_library().no_plugins else "plugin")
    why = style["fallbacks"]["instance_norm"]
    assert "one engine" in why and ("no plugins" in why) == bool(usual_library().no_plugins)


def test_a_plugin_build_that_fails_yields_to_the_native_layer(start, models_folder, tmp_path):
    """TensorRT-RTX is offered the plugin here, and really does refuse it."""
    pytest.importorskip("tensorrt_rtx")
    env = with_module(tmp_path, "sitecustomize", OFFER)
    server = start(models=models_folder, runtime="tensorrt-rtx", env=env)
    style = server.models()["tint"]
    assert (style["state"], style["instance_norm"], style["precision"]) == (
        "ready",
        "native",
        "fp16",
    )
    assert "TensorRT refuses the graph" in style["fallbacks"]["instance_norm"]


def test_a_plugin_build_that_crashes_yields_to_the_native_layer(start, models_folder, tmp_path):
    env = with_module(tmp_path, "sitecustomize", CRASH)
    server = start(models=models_folder, cache=tmp_path / "cache", env=env)
    style = server.models()["tint"]
    assert (style["state"], style["instance_norm"]) == ("ready", "native")
    assert "SIGABRT" in style["fallbacks"]["instance_norm"]
    assert "SIGABRT" in server.log


def test_the_manifest_forces_either_instance_norm(start, tmp_path):
    models.store(tmp_path / "quadrants", models.quadrants(), models.classifier_manifest())
    for wish in ("native", "plugin"):
        models.store(tmp_path / wish, models.style_net(), models.style_manifest(instance_norm=wish))
    served = start(models=tmp_path).models()
    native, plugin = served["native"], served["plugin"]
    assert (native["state"], native["instance_norm"]) == ("ready", "native")
    assert "instance_norm" not in native["fallbacks"]
    if usual_library().no_plugins:
        assert plugin["state"] == "failed"
        assert usual_library().no_plugins in plugin["detail"]
    else:
        assert (plugin["state"], plugin["instance_norm"]) == ("ready", "plugin")


@pytest.mark.parametrize(
    ("stage", "modules"), [("CuPy", ["cupy"]), ("TensorRT", ["tensorrt", "tensorrt_rtx"])]
)
def test_the_doctor_names_the_cure_for_a_missing_library(tmp_path, stage, modules):
    hide = f"import sys; sys.modules.update(dict.fromkeys({modules}))"
    result = foveate("doctor", env=with_module(tmp_path, "sitecustomize", hide))
    failure = result.stdout.partition("FAIL")[2]
    assert failure.split()[0] == stage
    assert "[gpu]" in failure
