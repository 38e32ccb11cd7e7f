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
from foveate.backends.cuda.engines.timings import TimingCache
from foveate.backends.cuda.models.opening import open_model
from foveate.backends.cuda.stage import CudaStage
from foveate.errors import ModelError, one_line
from foveate.repository.checks import Checked, check
from foveate.repository.graph import files
from foveate.repository.graph.normalize import normalize
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel
from foveate.settings import MIB
from foveate.system import processes

_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE, -signal.SIGILL)
_FAILED, _TRANSIENT = 3, 4
_STEP = "foveate step: "  # any other line is a library's complaint
_CUDA = re.compile("cuda", re.IGNORECASE)
# Standard TensorRT passes over kernels for lack of memory, and warns of it, in good builds too.
_ROUTINE = re.compile("tactic|lazy loading", re.IGNORECASE)
# It says this of any layer that it can't build, whether or not memory was the reason.
_NO_KERNEL = re.compile("could not find any implementation", re.IGNORECASE)
_BEHIND_THE_REQUESTS = 10  # as for `nice`
_POLL_SECONDS = 0.1

log = logging.getLogger(__name__)


class _BuildConfig(BaseModel):
    model: StoredModel
    recipe: Recipe
    into: Path
    timings: Path
    reports: int
    in_background: bool


def build(
    stored: StoredModel,
    recipe: Recipe,
    into: Path,
    timings: Path,
    progress: Progress,
    cancel: threading.Event | None = None,
) -> None:
    """Fills the folder `into` with a checked plan, and keeps TensorRT's timings in `timings`.

    A build that can be cancelled runs in the background, at a lower priority. If `into` holds
    reference answers, they are not computed again.
    """
    reading, writing = os.pipe()
    config = _BuildConfig(
        model=stored,
        recipe=recipe,
        into=into,
        timings=timings,
        reports=writing,
        in_background=bool(cancel),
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
                if SCARCITY.search(complaint) and not _ROUTINE.search(complaint):
                    scarcity = complaint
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
    """Says whether the cache may remember a failure. A crowded GPU can have room next time."""
    blames_the_host = _CUDA.search(cause) or SCARCITY.search(cause)
    was_judged = _NO_KERNEL.search(cause)  # by the child, which knows how full the GPU was
    return exit_code in (_FAILED, *_CRASHES) and bool(was_judged or not blames_the_host)


def may_fit_later(cause: str, lacked_memory: bool, free: int, total: int) -> bool:
    """Whether a layer found no kernel for lack of the memory that other programs hold now."""
    return bool(_NO_KERNEL.search(cause)) and lacked_memory and free < total / 2


def _kill_on(cancel: threading.Event, child: subprocess.Popen[bytes]) -> None:
    while child.returncode is None:
        if cancel.wait(_POLL_SECONDS):
            return child.kill()
    return None


def _build(config: _BuildConfig, progress: Progress) -> None:
    stored, recipe, into = config.model, config.recipe, config.into
    probes.start_cuda()  # TensorRT would meet a lack of room later, and not name it
    if not (into / REFERENCE).exists():
        progress("computing the reference answers")
        write_reference(into, check(Reference(stored)))
    expected, unbatchable = read_reference(into)
    if unbatchable and recipe.batch > 1:
        return  # the worker reads that, and asks for an engine for one picture

    progress(title := f"building {recipe.title}")
    graph = normalize(files.read(stored.graph), stored.manifest)
    timings = TimingCache(config.timings / recipe.timings_key)
    if recipe.has_engine:
        plan = _build_engine(graph, recipe, timings, lambda step: progress(f"{title}: {step}"))
    else:
        plan = graph.SerializeToString()
    recipe.plan_in(into).write_bytes(plan)
    del graph, plan

    progress(f"checking {recipe.title}")
    stage, signature = CudaStage(0), stored.signature
    model = open_model(recipe, into, recipe.batch)
    signature.compare(selfcheck.answers(model, signature, stage, recipe.batch), expected)
    if model.engine:
        model.engine.save_kernels()
    timings.save()  # only now, or it would repeat the choices that failed the check


def _build_engine(
    graph: onnx.ModelProto, recipe: Recipe, timings: TimingCache, progress: Progress
) -> bytes:
    runtime = open_runtime(recipe.runtime)
    if recipe.plugin:
        plugin.register(runtime)
    free, total = cupy.cuda.runtime.memGetInfo()
    card, workspace = int(cupy.cuda.Device().compute_capability), runtime.workspace(free, total)
    target = Target(card, workspace, None if runtime.is_rtx else timings)  # RTX times nothing
    try:
        return build_plan(runtime, recipe.prepare(graph), recipe.profile, target, progress)
    except ModelError as error:
        if may_fit_later(str(error), runtime.lacked_memory, free, total):
            room = f"{free // MIB} of the GPU's {total // MIB} MiB were free"
            raise TransientBuildError(f"{error} ({room})") from None
        raise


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
        _build(config, progress)
    except Exception as error:
        progress(one_line(error))
        lasts = isinstance(error, ModelError) and not isinstance(error, TransientBuildError)
        return _FAILED if lasts else _TRANSIENT
    return 0


if __name__ == "__main__":
    os._exit(_main())  # a crash in the libraries' teardown must not undo a good build
