"""A model's files as they were when it was asked for, whatever becomes of its folder."""

import json
import os
import weakref
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from foveate.channel.calls import MemoryFile
from foveate.core.models import ModelKey
from foveate.repository.manifest import Manifest
from foveate.repository.store import StoredModel
from foveate.tasks import TaskName


class Snapshot(NamedTuple):
    key: ModelKey
    tasks: list[TaskName]
    folder: Path
    description: MemoryFile
    graph: MemoryFile

    @classmethod
    def take(cls, stored: StoredModel) -> Self:
        from foveate.repository.graph import files  # slow to import, and only a worker needs it

        # Parsed rather than copied, which takes in the weights that lie in other files.
        graph = MemoryFile.holding(files.read(stored.graph).SerializeToString())
        key = ModelKey(stored.name, stored.version, replace(stored, graph_fd=graph.fd).digest)
        text = json.dumps([stored.manifest.model_dump(), stored.labels])
        description = MemoryFile.holding(text.encode())
        return cls(key, stored.manifest.tasks, stored.folder, description, graph)

    def open(self) -> StoredModel:
        table, labels = json.loads(self.description.path.read_bytes())
        stored = StoredModel(
            self.folder,
            Manifest.model_validate(table),
            labels,
            version=self.key.version,
            model_name=self.key.name,
            graph_fd=os.dup(self.graph.fd),
        )
        weakref.finalize(stored, os.close, *stored.fds)
        return stored
