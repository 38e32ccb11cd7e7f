"""The models folder: one folder per model, with all its versions."""

import hashlib
import json
import logging
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from foveate.errors import ModelError, SetupError
from foveate.repository import defaults as rule
from foveate.repository.defaults import DEFAULTS, Defaults, DefaultsRecord
from foveate.repository.drafts import Draft, scratch_in, sweep
from foveate.repository.labels import read_labels
from foveate.repository.manifest import Manifest
from foveate.repository.records import read_record, regular, write_record
from foveate.repository.versions import FIRST, GRAPH, LABELS, MANIFEST, Trial, Versions
from foveate.system import durable
from foveate.system.folders import entries, is_locked, locked, mode_of, refuse_url
from foveate.tasks import TaskName
from foveate.tasks.signature import Signature

log = logging.getLogger(__name__)

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


@dataclass(frozen=True)
class StoredModel:
    """One version of a model. A child process can get it in its config, along with `fds`."""

    folder: Path
    manifest: Manifest
    labels: list[str]
    version: str = FIRST
    model_name: str = ""
    """The model's name, where the version's folder is not named after it."""
    graph_fd: int | None = None
    """A copy of the graph in memory, which stands in for the folder's. It lives as long as this."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        manifest = Manifest.read(regular(folder / MANIFEST))
        if not mode_of(regular(folder / GRAPH)):
            raise ModelError(f"{folder / GRAPH} is missing")
        labels = read_labels(regular(folder / LABELS)) if manifest.has_labels_file else []
        return cls(folder, manifest, labels)

    @property
    def name(self) -> str:
        return self.model_name or self.folder.name

    @property
    def graph(self) -> Path:
        return Path(f"/proc/self/fd/{self.graph_fd}") if self.fds else self.folder / GRAPH

    @property
    def fds(self) -> list[int]:
        return [] if self.graph_fd is None else [self.graph_fd]

    @cached_property
    def signature(self) -> Signature:
        return self.manifest.signature(self.labels)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of all that decides the model's answers."""
        with self.graph.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(
            json.dumps([self.manifest.model_dump(exclude_defaults=True), self.labels]).encode()
        )
        return digest.hexdigest()


class Store:
    def __init__(self, folder: Path) -> None:
        refuse_url(folder)
        self.folder = folder

    def names(self) -> list[str]:
        """The models, broken ones too."""
        names = filter(_is_utf8, self._entries())
        return [name for name in names if self.versions(name) or self._is_out_of_reach(name)]

    def skipped(self) -> list[str]:
        """Each entry that can't be a model, whatever it holds, and why."""
        odd = (str(self.folder / name) for name in self._entries() if not _is_utf8(name))
        return [f"{path!r}: its name is not UTF-8" for path in odd]

    def names_for(self, task: TaskName) -> list[str]:
        return [name for name in self.names() if task in self.tasks_of(name)]

    def candidates(self, task: TaskName) -> list[str]:
        """The models that have the task, and those whose manifest can't be read."""
        return rule.candidates(task, {name: self.tasks_of(name) for name in self.names()})

    def tasks_of(self, name: str, version: str = "") -> list[TaskName]:
        """A version's tasks. The list is empty if its manifest can't be read."""
        with suppress(ModelError):
            return Manifest.read(regular(self.folder_of(name, version) / MANIFEST)).tasks
        return []

    def defaults(
        self, chosen: str | None = None, among: Sequence[str] = (), present: Defaults | None = None
    ) -> Defaults:
        """Each task's default. A recorded one stays the default if it is broken or missing.

        `chosen` is the `default_model` setting, which wins for each task that it has or may have.
        `among` are the only models that a private service loads.
        `present` are those of a running service, which only the record can replace.
        """
        models = {name: self.tasks_of(name) for name in self.names()}
        found = rule.usual_models(models) | rule.only_models(models)
        found |= {task: name for task, name in (present or {}).items() if task in found}
        found |= self.recorded_defaults()
        if chosen:
            found |= dict.fromkeys(self.tasks_of(chosen) or rule.TASK_NAMES, chosen)
        if among:
            found = {task: name for task, name in found.items() if name in among}
            found |= rule.only_models({name: self.tasks_of(name) for name in among})
        return found

    def recorded_defaults(self) -> Defaults:
        return read_record(self.folder / DEFAULTS, DefaultsRecord).root

    def record_defaults(self, defaults: Defaults) -> None:
        """Writes defaults.toml. The caller is inside `writing`."""
        write_record(self.folder / DEFAULTS, DefaultsRecord(defaults))

    def history(self, name: str) -> Versions:
        return Versions(self.folder / name)

    def versions(self, name: str) -> list[str]:
        """Every stored version, oldest first."""
        return self.history(name).stored()

    def in_use(self, name: str) -> list[str]:
        """The versions that a service should serve, the default first."""
        return self.history(name).in_use()

    def trial(self, name: str) -> Trial | None:
        """The version on trial, which is not among those in use."""
        return self.history(name).trial()

    def next_version(self, name: str) -> str:
        """The number that a draft would get if it were stored now."""
        return str(self.history(name).last() + 1) if self.versions(name) else FIRST

    def folder_of(self, name: str, version: str = "") -> Path:
        return self.history(name).folder_of(version or self.in_use(name)[0])

    def open(self, name: str, version: str = "") -> StoredModel:
        """Opens a version, by default the one that answers requests which name none."""
        version = version or self.in_use(name)[0]
        stored = StoredModel.open(self.folder_of(name, version))
        return replace(stored, model_name=name, version=version)

    @contextmanager
    def adding(
        self, name: str, new_version: bool = False, based_on: StoredModel | None = None
    ) -> Iterator[Draft]:
        """Gives a draft, which becomes the model, or its next version, if the block ends well.

        The block may be slow, so other writers go on meanwhile. The draft is refused if one of them
        has changed the version that it is `based_on`. Without `new_version`, FileExistsError says
        that the name is taken, before the block or after it.
        """
        if not _NAME.fullmatch(name) or name == DEFAULTS:
            raise SetupError(f"{name!r} can't be a model's name: use letters, digits, . _ and -")
        with self._naming_write_errors(), ExitStack() as stack:
            digest = based_on.digest if based_on else ""
            with self.writing():
                self._check_free(name, new_version)
                scratch = stack.enter_context(scratch_in(self.folder))
            draft = Draft(scratch / name)
            draft.folder.mkdir()
            yield draft
            for file in draft.folder.iterdir():  # the slow part of storing needs no lock either
                durable.flush(file)
            with self.writing():
                self._check_free(name, new_version)
                if based_on:
                    self._check_unchanged(name, based_on.version, digest)
                draft.version = self._keep(name, draft.folder)

    def use(self, name: str, versions: Sequence[str]) -> None:
        """Chooses the versions to serve, the default first, and ends any trial."""
        self.check_holds(name, versions)
        with self.writing():
            for version in versions:  # it must be readable, and still there
                self.open(name, version)
            self.history(name).choose(list(dict.fromkeys(versions)))

    def check_holds(self, name: str, versions: Sequence[str] = ()) -> None:
        if name not in self.names():
            known = ", ".join(self.names()) or "none"
            raise SetupError(f"{self.folder} holds no model {name!r}. It holds: {known}")
        for version in versions:
            if version not in (stored := self.versions(name)):
                raise SetupError(f"{name} has no version {version!r}. It has: {', '.join(stored)}")

    def check_same_tasks(self, name: str, tasks: Sequence[TaskName]) -> None:
        """Where the version in use is broken, the oldest that is not tells the model's tasks."""
        known = (self.tasks_of(name, version) for version in ["", *self.versions(name)])
        if (usual := next(filter(None, known), None)) and set(usual) != set(tasks):
            raise SetupError(
                f"{name} is a model to {' and '.join(usual)}, so a model to {' and '.join(tasks)} "
                "can't be a version of it. Add that under another --name."
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Makes writers take turns. A roll-back waits for this lock, so hold it briefly."""
        if is_locked(self.folder):
            log.info("Waiting for another command that is writing to %s", self.folder)
        with self._naming_write_errors(), locked(self.folder):
            sweep(self.folder)
            yield

    @contextmanager
    def _naming_write_errors(self) -> Iterator[None]:
        try:
            yield
        except (FileExistsError, BrokenPipeError):
            raise
        except OSError as error:
            raise SetupError(f"Can't write to {self.folder}: {error.strerror or error}") from None

    def _check_free(self, name: str, new_version: bool) -> None:
        if (self.folder / name).exists() and not (new_version and self.versions(name)):
            raise FileExistsError(name)

    def _check_unchanged(self, name: str, version: str, digest: str) -> None:
        with suppress(ModelError):
            if self.open(name, version).digest == digest:
                return
        raise SetupError(
            f"Version {version} of {name} was replaced or removed meanwhile, so nothing was "
            "stored. Run the command again."
        )

    def _keep(self, name: str, draft: Path) -> str:
        """Moves a finished draft into place, and returns its version."""
        versions, version = self.history(name), self.next_version(name)
        if version != FIRST:
            self.check_same_tasks(name, Manifest.read(draft / MANIFEST).tasks)
            versions.reserve(int(version))
        self.record_defaults(self.defaults())  # before the new model sways the rule
        durable.rename(draft, versions.folder_of(version))
        self.record_defaults(self.defaults())
        return version

    def _entries(self) -> list[str]:
        return [name for name in entries(self.folder) if name[0] != "." and name != "lost+found"]

    def _is_out_of_reach(self, name: str) -> bool:
        """A shut folder may hold a model, and so may a link to a disk that is not mounted."""
        path = self.folder / name
        if not (mode := mode_of(path)):
            return True
        return stat.S_ISDIR(mode) and not os.access(path, os.R_OK | os.X_OK, effective_ids=True)


def _is_utf8(name: str) -> bool:
    return name == name.encode(errors="replace").decode()


CATALOGUE = Store(Path(__file__).parents[1] / "catalogue")
"""The catalogue holds only manifests, of the models that can be pulled by name."""
