"""Builds and checks an engine in a child process, where a crash in TensorRT harms no request."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import cupy
import numpy as np
import onnx
from pydantic import BaseModel

from foveate.backends import selfcheck
from foveate.backends.base import Progress
from foveate.backends.cuda import probes
from foveate.backends.cuda.engines import plugin
from foveate.backends.cuda.engines.cache import REFERENCE, TransientBuildError
from foveate.backends.cuda.engines.plans import Target, build_plan
from foveate.backends.cuda.engines.recipe import Recipe
from foveate.backends.cuda.engines.runtime import SCARCITY, open_runtime
from foveate.backends.cuda.models.opening import open_model
from foveate.backends.cuda.stage import CudaStage
from foveate.errors import ModelError, one_line
from foveate.repository.checks import Checked, check
from foveate.repository.graph import files
from foveate.repository.graph.normalize import normalize
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel
from foveate.system import processes

_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE, -signal.SIGILL)
_FAILED, _TRANSIENT = 3, 4
_STEP = "foveate step: "  # any other line is a library's complaint
# With too little workspace, TensorRT may say no more than that it found no implementation.
_BLAMES_THE_HOST = re.compile("cuda|could not find any implementation", re.IGNORECASE)
_BEHIND_THE_REQUESTS = 10  # as for `nice`
_POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


class _BuildConfig(BaseModel):
    model: StoredModel
    recipe: Recipe
    into: Path
    reports: int
    in_background: bool


def build(
    stored: StoredModel,
    recipe: Recipe,
    into: Path,
    progress: Progress,
    cancel: threading.Event | None = None,
) -> None:
    """A build that can be cancelled runs in the background, at a lower priority.

    If `into` holds reference answers, they are not computed again.
    """
    reading, writing = os.pipe()
    config = _BuildConfig(
        model=stored, recipe=recipe, into=into, reports=writing, in_background=bool(cancel)
    )
    last, scarcity = "starting", ""
    with os.fdopen(reading, errors="replace") as reports:
        try:
            child = processes.spawn(__name__, config, [writing, *stored.fds])
        finally:
            os.close(writing)
        if cancel:
            threading.Thread(target=_kill_on, args=[cancel, child], daemon=True).start()
        for line in reports:
            complaint, _, step = line.strip().partition(_STEP)
            if complaint:
                log.warning("%s: %s", stored.name, complaint)
                scarcity = complaint if SCARCITY.search(complaint) else scarcity
            if step:
                progress(last := step)
    if (code := child.wait()) == 0:
        return
    if code not in (_FAILED, _TRANSIENT):
        last = f"The engine builder {processes.describe_exit(code)} while {last}"
    if scarcity and not SCARCITY.search(last):
        last = f"{last}, after: {scarcity}"
    raise ModelError(last) if is_models_fault(code, last) else TransientBuildError(last)


def is_models_fault(exit_code: int, cause: str) -> bool:
    """Only then may the cache remember it: a crowded GPU can have room at the next start."""
    blames_the_host = _BLAMES_THE_HOST.search(cause) or SCARCITY.search(cause)
    return exit_code in (_FAILED, *_CRASHES) and not blames_the_host


def _kill_on(cancel: threading.Event, child: subprocess.Popen[bytes]) -> None:
    while child.returncode is None:
        if cancel.wait(_POLL_SECONDS):
            return child.kill()
    return None


def _build(stored: StoredModel, recipe: Recipe, into: Path, progress: Progress) -> None:
    probes.start_cuda()  # TensorRT would meet a lack of room later, and not name it
    if not (into / REFERENCE).exists():
        progress("computing the reference answers")
        write_reference(into, check(Reference(stored)))
    expected, unbatchable = read_reference(into)
    if unbatchable and recipe.batch > 1:
        return  # the worker reads that, and asks for an engine for one picture

    progress(title := f"building {recipe.title}")
    graph = normalize(files.read(stored.graph), stored.manifest)
    if recipe.has_engine:
        plan = _build_engine(graph, recipe, lambda step: progress(f"{title}: {step}"))
    else:
        plan = graph.SerializeToString()
    recipe.plan_in(into).write_bytes(plan)
    del graph, plan

    progress(f"checking {recipe.title}")
    stage, signature = CudaStage(0), stored.signature
    model = open_model(recipe, into, stage.budget, recipe.batch)
    signature.compare(selfcheck.answers(model, signature, stage, recipe.batch), expected)
    if model.engine:
        model.engine.save_kernels()


def _build_engine(graph: onnx.ModelProto, recipe: Recipe, progress: Progress) -> bytes:
    runtime = open_runtime(recipe.runtime)
    if recipe.plugin:
        plugin.register(runtime)
    workspace = runtime.workspace(*cupy.cuda.runtime.memGetInfo())
    target = Target(int(cupy.cuda.Device().compute_capability), workspace)
    return build_plan(runtime, recipe.prepare(graph), recipe.profile, target, progress)


def write_reference(folder: Path, checked: Checked) -> None:
    np.savez(folder / REFERENCE, *checked.outputs, checked.unbatchable)


def read_reference(folder: Path) -> Checked:
    with np.load(folder / REFERENCE) as reference:
        *outputs, unbatchable = reference.values()
    return Checked(outputs, str(unbatchable))


def _main() -> int:
    config = processes.read_config(_BuildConfig)
    os.dup2(config.reports, sys.stderr.fileno())  # a library that aborts gives its reason there
    os.environ.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)  # the worker's many take room on the GPU
    if config.in_background:
        os.nice(_BEHIND_THE_REQUESTS)

    def progress(line: str) -> None:
        os.write(config.reports, f"{_STEP}{line}\n".encode())

    try:
        _build(config.model, config.recipe, config.into, progress)
    except Exception as error:
        progress(one_line(error))
        return _FAILED if isinstance(error, ModelError) else _TRANSIENT
    return 0


if __name__ == "__main__":
    os._exit(_main())  # a crash in the libraries' teardown must not undo a good build
