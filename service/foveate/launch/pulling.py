"""Sees to it that a service has models to start with, or says why it has none."""

import logging
import os
from contextlib import suppress

from foveate.errors import SetupError
from foveate.importing.sources import triton
from foveate.repository.defaults import DEFAULTS
from foveate.repository.store import CATALOGUE, Store
from foveate.repository.versions import MANIFEST, RECORD
from foveate.settings import Settings
from foveate.system import heap
from foveate.tasks.classify import Classify
from foveate.tasks.stylize import Stylize

log = logging.getLogger(__name__)


def prepare_models(settings: Settings) -> None:
    """Pulls what is asked for, or else what a first start needs. Refuses a folder with no model."""
    store = Store(settings.models)
    pull_listed(settings)
    if "models" not in settings.model_fields_set and _is_empty(store):
        _pull(store, Classify.usual_model)
        try:
            _pull(store, Stylize.usual_model)
        except SetupError as error:
            log.warning("Starting without a style. %s", error)
    log_skipped(store)
    if not any(map(store.tasks_of, store.names())) and (advice := triton.advise(store.folder)):
        raise SetupError(f"{advice}. Then serve the folder that they were added to.")
    if not store.names():
        raise SetupError(f"{store.folder} holds no model. {_why_empty(store)}.")
    if settings.default_model:
        store.check_holds(settings.default_model)


def pull_listed(settings: Settings) -> None:
    """Fetches those of the `pull` setting's models that the folder lacks."""
    store, known = Store(settings.models), CATALOGUE.names()
    # Its later versions and any spare copies would pass for models.
    if own := [file for file in (MANIFEST, RECORD) if os.path.lexists(store.folder / file)]:
        raise SetupError(
            f"{store.folder} holds {own[0]}, so it is one model's own folder. Pass the folder "
            f"above it: --models {store.folder.absolute().parent}"
        )
    if unknown := [name for name in settings.pull if name not in known]:
        raise SetupError(f"Can't pull {unknown[0]!r}. The catalogue has: {', '.join(known)}")
    for name in settings.pull:
        if name not in store.names():
            _pull(store, name)


def log_skipped(store: Store) -> None:
    for fault in store.skipped():
        log.warning("Skipping %s", fault)


def _is_empty(store: Store) -> bool:
    """Hidden entries are locks and drafts, and the record outlasts the last model."""
    return all(path.name in (DEFAULTS, "lost+found") for path in store.folder.glob("[!.]*"))


def _why_empty(store: Store) -> str:
    try:
        entries = sorted(store.folder.iterdir())
    except OSError as error:
        return f"It can't be read ({error.strerror}). Check --models, or run `foveate add`"
    if deeper := [path for path in entries if Store(path).names()]:
        return f"But a folder in it does: pass --models {deeper[0]}"
    return f"Run `foveate add`, or start with `--pull {Classify.usual_model}`"


def _pull(store: Store, name: str) -> None:
    from foveate.importing import storing  # slow to import, and rarely needed
    from foveate.importing.sources.choices import Choices

    log.info("Pulling %s into %s", name, store.folder)
    with suppress(FileExistsError):  # another server was quicker
        storing.add(store, name, name, Choices())
    heap.trim()  # the conversion makes and drops several copies of the weights
