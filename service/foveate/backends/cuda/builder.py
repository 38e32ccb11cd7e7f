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
from foveate.backends.cpu.model import CpuModel
from foveate.backends.cuda import plugin, probes
from foveate.backends.cuda.cache import REFERENCE, PassingFailure
from foveate.backends.cuda.lanes import Lanes
from foveate.backends.cuda.models import open_model
from foveate.backends.cuda.plans import build_plan
from foveate.backends.cuda.recipe import Recipe, plan_path
from foveate.errors import ModelError, one_line
from foveate.images.records import MAX_PIXELS
from foveate.repository.graph import files
from foveate.repository.graph.normalize import normalize
from foveate.repository.store import StoredModel

_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE, -signal.SIGILL)
_FAILED, _PASSING = 3, 4
_BLAMES_THE_HOST = re.compile("cuda|memory", re.IGNORECASE)


class _Orders(BaseModel):
    model: Path
    recipe: Recipe
    into: Path
    reports: int
    log_format: str


def build(
    stored: StoredModel, recipe: Recipe, into: Path, progress: Progress, log_format: str
) -> None:
    reading, writing = os.pipe()
    orders = _Orders(
        model=stored.folder, recipe=recipe, into=into, reports=writing, log_format=log_format
    )
    child = processes.spawn(__name__, orders, [writing])
    os.close(writing)
    last = "starting"
    with os.fdopen(reading) as reports:
        for line in reports:
            progress(last := line.strip())
    if (code := child.wait()) == 0:
        return
    if code not in (_FAILED, _PASSING):
        last = f"The engine builder {processes.describe_exit(code)} while {last}"
    raise ModelError(last) if code in (_FAILED, *_CRASHES) else PassingFailure(last)


def is_models_fault(error: Exception) -> bool:
    """Only then may the cache remember it: a crowded GPU can have room at the next start."""
    return isinstance(error, ModelError) and not _BLAMES_THE_HOST.search(str(error))


def _build(stored: StoredModel, recipe: Recipe, into: Path, progress: Progress) -> None:
    probes.start_cuda()  # TensorRT would meet a lack of room later, and not name it
    progress("computing the reference answers")
    reference = CpuModel(stored).check()
    np.savez(into / REFERENCE, *reference)

    if recipe.plugin:
        plugin.register()
    graph = recipe.prepare(normalize(files.read(stored.graph), stored.manifest))
    for number, (batch, profile) in enumerate(recipe.profiles.items(), 1):
        title = f"building {recipe.precision} engine {number} of {len(recipe.profiles)}"
        progress(title)

        def report(step: str, title: str = title) -> None:
            progress(f"{title}: {step}")

        plan_path(into, batch).write_bytes(build_plan(graph, profile, into / "timings", report))
    (into / "timings").unlink(missing_ok=True)

    progress("checking the engines")
    model = open_model(recipe, into, Lanes(1, MAX_PIXELS, decoder=None))
    for batch in model.batch_sizes:
        selfcheck.compare(selfcheck.answers(model, stored.manifest, batch), reference)
    for engine in model.engines.values():
        engine.save_kernels()


def _main() -> int:
    orders = processes.receive_orders(_Orders)
    logs.configure(orders.log_format)
    os.environ.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)  # the worker's many take room on the GPU

    def progress(line: str) -> None:
        os.write(orders.reports, f"{line}\n".encode())

    try:
        _build(StoredModel.open(orders.model), orders.recipe, orders.into, progress)
    except Exception as error:
        progress(one_line(error))
        return _FAILED if is_models_fault(error) else _PASSING
    return 0


if __name__ == "__main__":
    sys.exit(_main())
