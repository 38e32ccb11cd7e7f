"""Deletes a model or one version, and nothing that is kept or chosen.

Files go before any record is written, so that it works on a full disk.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

from foveate.errors import ModelError, SetupError
from foveate.repository.drafts import discard
from foveate.repository.records import regular
from foveate.repository.store import Store
from foveate.repository.versions import FIRST, GRAPH, LABELS, MANIFEST


def remove_model(store: Store, name: str) -> None:
    """Deletes a model, or forgets a default whose folder has gone already."""
    if name not in store.recorded_defaults().values():
        store.check_holds(name)
    with store.writing():
        _check_not_default(store, name)
        if name in store.names():
            _check_unlinked(store, [store.folder / name], name, store.versions(name))
            discard(store.folder / name)
        recorded = store.recorded_defaults()
        store.record_defaults({task: each for task, each in recorded.items() if each != name})


def remove_version(store: Store, name: str, version: str) -> None:
    store.check_holds(name, [version])
    with store.writing():
        _check_unused(store, name, version)
        history, folder = store.history(name), store.folder_of(name, version)
        is_link = version != FIRST and folder.is_symlink()
        doomed = [folder] if is_link else _own_files(folder)
        _check_unlinked(store, doomed, name, [version])
        last = history.last()
        mark = GRAPH if version == FIRST else MANIFEST  # without it, the version counts as gone
        for path in sorted(doomed, key=lambda path: path != folder / mark):
            path.unlink()
        with suppress(OSError):  # it stays for whatever else it holds
            folder.rmdir()
        history.reserve(last)


def _check_not_default(store: Store, name: str) -> None:
    for task, default in store.defaults().items():
        others = [each for each in store.candidates(task) if each != name]
        if default == name and others:
            raise SetupError(
                f"{name} is the default for /{task}. Choose another first, with "
                f"`foveate use NAME --default` and one of: {', '.join(others)}"
            )


def _check_unused(store: Store, name: str, version: str) -> None:
    in_use = store.in_use(name)
    if version in in_use:
        cure = f"Remove the whole model with `foveate remove {name}`"
        if others := [each for each in store.versions(name) if each != version]:
            cure = f"Choose another first, as in `foveate use {name} {others[-1]}`"
        raise SetupError(f"Version {version} of {name} is in use. {cure}.")
    if (trial := store.trial(name)) and trial.version == version:
        raise SetupError(
            f"Version {version} of {name} is on trial as a {trial.kind}. "
            f"End that first, with `foveate use {name} {' '.join(in_use)}`."
        )


def _check_unlinked(store: Store, doomed: list[Path], name: str, versions: Sequence[str]) -> None:
    """Refuses if any other version, of any model, is read by way of one of these paths."""
    entries = {_entry(path) for path in doomed}
    every = [(model, version) for model in store.names() for version in store.versions(model)]
    for model, version in every:
        if model == name and version in versions:
            continue
        passed: set[Path] = set()
        for file in _files(store.folder_of(model, version)):
            _follow(file.absolute(), passed)
        if shared := entries & passed:
            raise SetupError(
                f"Version {version} of {model} links to {min(shared)}. "
                "Put a copy in place of that link, or remove that version first."
            )


def _follow(path: Path, passed: set[Path]) -> None:
    """Adds each folder, link and file on the way to what `path` stands for."""
    for entry in map(_entry, [path, *path.parents]):
        if entry not in passed:
            passed.add(entry)
            if os.path.islink(entry):  # noqa: PTH114 (pathlib raises for a folder that is shut)
                _follow(entry.parent / entry.readlink(), passed)


def _entry(path: Path) -> Path:
    """The one spelling of a path, which may itself be a link."""
    return Path(os.path.realpath(path.parent)) / path.name


def _own_files(folder: Path) -> list[Path]:
    inside = [path for path in _files(folder) if _entry(path).is_relative_to(folder.resolve())]
    return [path for path in inside if path.is_file() or path.is_symlink()]


def _files(folder: Path) -> list[Path]:
    """All that a version is read from."""
    try:
        graph = onnx.load(regular(folder / GRAPH), format="protobuf", load_external_data=False)
    except (ModelError, OSError, DecodeError):
        graph = onnx.ModelProto()  # a broken version can be removed too
    return list(
        dict.fromkeys(folder / file for file in (GRAPH, MANIFEST, LABELS, *_weights(graph)))
    )


def _weights(message: Message) -> Iterator[str]:
    """The files that hold the tensors in this part of a graph, however deep they lie."""
    if isinstance(message, onnx.TensorProto):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _weights(part)
