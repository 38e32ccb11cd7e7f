"""Builds and checks engines in a child process, where a crash in TensorRT harms no request."""

import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from foveate import logs, processes
from foveate.backends import selfcheck
from foveate.backends.base import Progress
from foveate.backends.cuda import probes
from foveate.backends.cuda.engines import plugin
from foveate.backends.cuda.engines.cache import REFERENCE, TransientBuildError
from foveate.backends.cuda.engines.plans import build_plan
from foveate.backends.cuda.engines.recipe import Recipe, plan_path
from foveate.backends.cuda.engines.runtime import open_runtime
from foveate.backends.cuda.models import open_model
from foveate.backends.cuda.staging import StagingPool
from foveate.errors import ModelError, one_line
from foveate.images.records import MAX_PIXELS
from foveate.repository.graph import files
from foveate.repository.graph.normalize import normalize
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel

_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE, -signal.SIGILL)
_FAILED, _TRANSIENT = 3, 4
_BLAMES_THE_HOST = re.compile("cuda|memory", re.IGNORECASE)


class _BuildConfig(BaseModel):
    model: Path
    recipe: Recipe
    into: Path
    reports: int
    log_format: str


def build(
    stored: StoredModel, recipe: Recipe, into: Path, progress: Progress, log_format: str
) -> None:
    reading, writing = os.pipe()
    config = _BuildConfig(
        model=stored.folder, recipe=recipe, into=into, reports=writing, log_format=log_format
    )
    child = processes.spawn(__name__, config, [writing])
    os.close(writing)
    last = "starting"
    with os.fdopen(reading) as reports:
        for line in reports:
            progress(last := line.strip())
    if (code := child.wait()) == 0:
        return
    if code not in (_FAILED, _TRANSIENT):
        last = f"The engine builder {processes.describe_exit(code)} while {last}"
    raise ModelError(last) if code in (_FAILED, *_CRASHES) else TransientBuildError(last)


def is_models_fault(error: Exception) -> bool:
    """Only then may the cache remember it: a crowded GPU can have room at the next start."""
    return isinstance(error, ModelError) and not _BLAMES_THE_HOST.search(str(error))


def _build(stored: StoredModel, recipe: Recipe, into: Path, progress: Progress) -> None:
    probes.start_cuda()  # TensorRT would meet a lack of room later, and not name it
    progress("computing the reference answers")
    reference = Reference(stored).check()
    np.savez(into / REFERENCE, *reference)

    runtime = open_runtime(recipe.runtime)
    if recipe.plugin:
        plugin.register(runtime)
    graph = recipe.prepare(normalize(files.read(stored.graph), stored.manifest))
    for number, (batch, profile) in enumerate(recipe.profiles.items(), 1):
        title = f"building {recipe.precision} engine {number} of {len(recipe.profiles)}"
        progress(title)

        def report(step: str, title: str = title) -> None:
            progress(f"{title}: {step}")

        plan = build_plan(runtime, graph, profile, into / "timings", report)
        plan_path(into, batch).write_bytes(plan)
    (into / "timings").unlink(missing_ok=True)

    progress("checking the engines")
    model = open_model(recipe, into, StagingPool(1, MAX_PIXELS))
    for batch in model.batch_sizes:
        stored.task.compare(selfcheck.answers(model, stored.task, batch), reference)
    for engine in model.engines.values():
        engine.save_kernels()


def _main() -> int:
    config = processes.read_config(_BuildConfig)
    logs.configure(config.log_format)
    os.environ.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)  # the worker's many take room on the GPU

    def progress(line: str) -> None:
        os.write(config.reports, f"{line}\n".encode())

    try:
        _build(StoredModel.open(config.model), config.recipe, config.into, progress)
    except Exception as error:
        progress(one_line(error))
        return _FAILED if is_models_fault(error) else _TRANSIENT
    return 0


if __name__ == "__main__":
    sys.exit(_main())
