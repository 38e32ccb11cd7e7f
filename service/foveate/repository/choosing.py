"""Records which model and which versions answer, once they have been seen to run."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product

from foveate.errors import BadParameter, ModelError, SetupError
from foveate.repository.checks import check
from foveate.repository.reference import Reference
from foveate.repository.store import Store
from foveate.repository.versions import Trial
from foveate.tasks.classify import Ranking
from foveate.tasks.signature import Signature

_RANKINGS = {
    "": Ranking(),
    "threshold=model": Ranking(threshold="model"),
    "a threshold above 1": Ranking(threshold=2),
}
"""One of each kind of request that some classifiers refuse."""


def use(store: Store, name: str, versions: Sequence[str]) -> None:
    _check_runs(store, name, versions)
    store.use(name, versions)


def make_default(store: Store, name: str) -> None:
    """Lets the model answer the requests that name none, for each task that it has."""
    store.check_holds(name)
    _check_runs(store, name, store.in_use(name)[:1])
    with store.writing():
        store.check_holds(name)
        store.record_defaults(store.defaults() | dict.fromkeys(store.tasks_of(name), name))


def begin_trial(store: Store, name: str, trial: Trial) -> None:
    """Records a trial, which takes the place of any earlier one."""
    _check_runs(store, name, [trial.version])
    if objection := trial.objection(name, store.tasks_of(name, trial.version)):
        raise SetupError(objection)
    with store.writing():
        store.check_holds(name, [trial.version])
        in_use = store.in_use(name)
        if trial.version == in_use[0]:
            raise SetupError(f"Version {trial.version} of {name} answers already. Try another.")
        if trial.kind == "canary":
            _check_stands_in(store, name, trial.version)
        store.history(name).choose([each for each in in_use if each != trial.version], trial)


def _check_stands_in(store: Store, name: str, version: str) -> None:
    """A canary gets requests by chance, so it must take all that the version in use takes."""
    with suppress(ModelError):  # a broken version in use takes none
        old, new = store.open(name).signature, store.open(name, version).signature
        for output, (words, ranking) in product([None, *old.rows], _RANKINGS.items()):
            if not _refusal(old, output, ranking) and (refusal := _refusal(new, output, ranking)):
                asked = " and ".join(filter(None, [output and f"output={output}", words]))
                raise SetupError(
                    f"Version {version} of {name} can't be a canary, since it would refuse "
                    f"requests with {asked or 'no output'} that work now ({refusal.rstrip('.')}). "
                    f"To let clients try it by its number, run `foveate use {name} "
                    f"{' '.join(dict.fromkeys([*store.in_use(name), version]))}`."
                )


def _refusal(signature: Signature, output: str | None, ranking: Ranking) -> str:
    """Why a request to classify would get an error. It is empty if the request would work."""
    if "classify" not in signature.tasks:
        return "It is no classifier."
    try:
        head = signature.head_for("classify", output)
        signature.rows[head].selection(head, ranking)
    except BadParameter as error:
        return str(error)
    return ""


def _check_runs(store: Store, name: str, versions: Sequence[str]) -> None:
    store.check_holds(name, versions)
    for version in versions:
        try:
            stored = store.open(name, version)
            store.check_same_tasks(name, store.tasks_of(name, version))
            check(Reference(stored))
        except ModelError as error:
            raise ModelError(f"Version {version} of {name} can't be used: {error}") from None
