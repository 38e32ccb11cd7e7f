"""Finds the stored model that a caller means."""

from foveate.errors import SetupError
from foveate.launch import pulling
from foveate.repository.store import Store, StoredModel
from foveate.repository.versions import name_and_version
from foveate.settings import Settings
from foveate.tasks import TASKS, TaskName


def stored_model(settings: Settings, name: str, version: str | None = None) -> StoredModel:
    """`name` may be NAME:VERSION. With no version, it is the one in use."""
    pulling.pull_listed(settings)
    store = Store(settings.models)
    if not version:
        name, version = name_and_version(name, store.names())
    store.check_holds(name, [version] if version else [])
    return store.open(name, version)


def default_model(settings: Settings, task: TaskName) -> str:
    """Names the model that `foveate serve` would choose, and downloads what that would."""
    (pulling.prepare_models if TASKS[task].usual_model else pulling.pull_listed)(settings)
    store = Store(settings.models)
    if name := store.defaults(settings.default_model).get(task):
        return name
    if not (choices := store.candidates(task)):
        raise SetupError(f"{TASKS[task].advise_adding()}.")
    shown = [name if store.tasks_of(name) else f"{name} (broken)" for name in choices]
    raise SetupError(
        f"There is no default {TASKS[task].noun}. Pass --model, or run "
        f"`foveate use NAME --default`, with one of: {', '.join(shown)}"
    )
