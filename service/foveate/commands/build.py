"""Build every engine that a service would need on this GPU, and keep them in the cache."""

import argparse
import functools
import logging
import sys
import time
from contextlib import closing

from foveate.backends import devices
from foveate.backends.base import Backend
from foveate.backends.cuda.engines import sizes
from foveate.commands import flags
from foveate.errors import ModelError, one_line
from foveate.launch import pulling
from foveate.monitoring.logs import printable
from foveate.repository.store import Store, StoredModel
from foveate.settings import MIB

_POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_settings(
        parser, ["models", "pull", "cache", "device", "runtime", "batch_sizes", "max_side"]
    )


def run(arguments: argparse.Namespace) -> int:
    settings = flags.read_settings(arguments)
    device = devices.resolve(settings.device)[0]
    if device.startswith("cpu"):
        print("There is nothing to build: no GPU is in use, and the CPU needs no engines.")
        return 0
    pulling.prepare_models(settings)
    # No engine depends on the decoder, and a later one must not push an earlier one out.
    unlimited = settings.model_copy(update={"decoder": "cpu", "cache_mib": sys.maxsize // MIB})
    devices.take_over(device)
    backend = devices.open_backend(device, unlimited)
    whole = build_all(backend, Store(settings.models))
    mib = sum(path.stat().st_size for path in settings.cache.glob("engines/*/*")) / MIB
    print(f"{settings.cache} holds {mib:.0f} MiB of engines. This GPU is {backend.device}.")
    if mib > settings.cache_mib:
        log.warning("That is more than --cache-mib, so a service that may delete engines will.")
    return 0 if whole else 1


def build_all(backend: Backend, store: Store) -> bool:
    """Goes on after a failure, and returns whether there was none."""
    whole = True
    for name in store.names():
        try:
            trial = store.trial(name)
            versions = [*store.in_use(name), *([trial.version] if trial else [])]
        except ModelError as error:
            _say("FAIL", name, str(error))
            whole, versions = False, []
        for version in versions:
            title = f"{name}, version {version}"
            try:
                _say("ok", title, _build(backend, store.open(name, version)))
            except Exception as error:
                backend.check_health()
                _say("FAIL", title, one_line(error))
                whole = False
    return whole


def _build(backend: Backend, stored: StoredModel) -> str:
    """Loads the model as a worker would, so that the cache gets what a worker will ask for."""
    progress = functools.partial(log.info, "%s: %s", stored.name)
    with closing(backend.load(stored, progress)) as model:
        while (missing := model.fallbacks.get(sizes.PART, "")).startswith(sizes.BUILDING):
            time.sleep(_POLL_SECONDS)
        if missing:
            raise ModelError(missing)
        batches = ", ".join(map(str, model.batch_sizes))
        built = f"{model.precision} with {model.runtime}, for batches of {batches}"
        return ". ".join([built, *(why.rstrip(".") for why in model.fallbacks.values())])


def _say(verdict: str, title: str, finding: str) -> None:
    print(printable(f"{verdict:<6}{title}: {finding}"), flush=True)
