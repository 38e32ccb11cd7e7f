"""The models folder: one folder per model."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from foveate import tasks
from foveate.errors import ModelError, SetupError
from foveate.folders import locked
from foveate.repository.labels import read_labels
from foveate.repository.manifest import Manifest, Task

MANIFEST, GRAPH, LABELS = "model.toml", "model.onnx", "labels.txt"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


@dataclass(frozen=True)
class StoredModel:
    folder: Path
    manifest: Manifest
    labels: list[str]
    version: str = "1"

    @classmethod
    def open(cls, folder: Path) -> Self:
        manifest = Manifest.read(folder / MANIFEST)
        if not (folder / GRAPH).is_file():
            raise ModelError(f"{folder / GRAPH} is missing")
        labels = read_labels(folder / LABELS) if tasks.TASKS[manifest.task].labelled else []
        return cls(folder, manifest, labels)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def graph(self) -> Path:
        return self.folder / GRAPH

    @cached_property
    def task(self) -> tasks.Task:
        return self.manifest.open_task(self.labels)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of all that decides the model's answers."""
        with self.graph.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(json.dumps([self.manifest.model_dump(), self.labels]).encode())
        return digest.hexdigest()


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> list[str]:
        folders = {path.parent for file in (MANIFEST, GRAPH) for path in self._find(file)}
        return sorted(folder.name for folder in folders)

    def names_for(self, task: Task) -> list[str]:
        return [name for name in self.names() if self.task_of(name) == task]

    def task_of(self, name: str) -> Task | None:
        with suppress(ModelError):
            return Manifest.read(self.folder / name / MANIFEST).task
        return None

    def open(self, name: str) -> StoredModel:
        return StoredModel.open(self.folder / name)

    @contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """A draft folder, which becomes the model only if the block ends well.

        Raises FileExistsError if the name is taken, perhaps while we waited for our turn.
        """
        if not _NAME.fullmatch(name):
            raise SetupError(f"{name!r} can't be a model's name: use letters, digits, . _ and -")
        with self._writing() as scratch:
            if (self.folder / name).exists():
                raise FileExistsError(name)
            (draft := scratch / name).mkdir()
            yield draft
            draft.rename(self.folder / name)

    def remove(self, name: str) -> None:
        if name not in self.names():
            known = ", ".join(self.names()) or "none"
            raise SetupError(f"{self.folder} holds no model {name!r}. It holds: {known}")
        with self._writing() as scratch:
            (self.folder / name).rename(scratch / name)

    def _find(self, file: str) -> Iterator[Path]:
        return self.folder.glob(f"[!.]*/{file}")

    @contextmanager
    def _writing(self) -> Iterator[Path]:
        try:
            with locked(self.folder):
                for leftover in self.folder.glob(".draft-*"):  # from a writer that was killed
                    shutil.rmtree(leftover)
                with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.folder) as scratch:
                    yield Path(scratch)
        except FileExistsError:
            raise
        except OSError as error:
            raise SetupError(f"Can't write to {self.folder}: {error.strerror or error}") from None


CATALOGUE = Store(Path(__file__).parents[1] / "catalogue")
"""Manifests alone, of the models that can be pulled by name."""
