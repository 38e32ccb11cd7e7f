"""Puts a model into the store, once it has been seen to run."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx

from foveate.errors import SetupError
from foveate.repository import catalogue
from foveate.repository.graph import editing, files
from foveate.repository.graph.normalize import declared_size, normalize
from foveate.repository.labels import read_labels, write_labels
from foveate.repository.manifest import Manifest, Precision, Task
from foveate.repository.reference import BatchError, Reference
from foveate.repository.store import CATALOGUE, GRAPH, LABELS, MANIFEST, Store, StoredModel
from foveate.tasks import TASKS

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choices:
    """What the user says about a model. It wins over what the source says."""

    task: Task | None = None
    labels: Path | None = None
    precision: Precision | None = None
    input: dict[str, Any] = field(default_factory=dict)


def add(store: Store, source: str, name: str, choices: Choices) -> None:
    chosen_labels = read_labels(choices.labels) if choices.labels else []
    with store.adding(name) as draft:
        manifest, graph, labels = _fetch(source, choices)
        if choices.task not in (None, manifest.task):
            raise SetupError(f"{source} is a model to {manifest.task}, not to {choices.task}")
        manifest = Manifest.model_validate(
            manifest.model_dump()
            | {"input": manifest.input.model_dump() | choices.input}
            | {"precision": choices.precision or manifest.precision}
        )
        if TASKS[manifest.task].labelled:
            if not (labels := chosen_labels or labels):
                raise SetupError("A classifier needs the names of its classes: pass --labels FILE")
            write_labels(draft / LABELS, labels)
        manifest.write(draft / MANIFEST)
        onnx.save(normalize(graph, manifest), draft / GRAPH)
        try:
            Reference(StoredModel.open(draft)).check()
        except BatchError:
            log.warning("The graph's batch size can't be freed: it will run one picture at a time")
            manifest.model_copy(update={"max_batch": 1}).write(draft / MANIFEST)


def _fetch(source: str, choices: Choices) -> tuple[Manifest, onnx.ModelProto, list[str]]:
    if source in CATALOGUE.names():
        return catalogue.fetch(source)
    if source.startswith("hf:"):
        try:
            from foveate.repository.export import export

            return export(source.removeprefix("hf:"), choices.input.get("size"))
        except ImportError as error:
            cure = 'Run `pip install ".[export]"` in the foveate checkout.'
            raise SetupError(f"hf: models need PyTorch and more ({error}). {cure}") from None
    if not Path(source).is_file():
        known = ", ".join(CATALOGUE.names())
        raise SetupError(f"{source} is not a file, hf:ORG/NAME, or one of: {known}")
    graph = files.read(Path(source))
    return _describe(graph, choices), graph, []


def _describe(graph: onnx.ModelProto, choices: Choices) -> Manifest:
    """A bare ONNX file says nothing of preprocessing, so the commonest kind is assumed."""
    output = editing.shape_of(graph.graph.output[0])
    gives_picture = len(output) == 4 and output[1] == 3 and output[2:] != [1, 1]
    task = choices.task or ("stylize" if gives_picture else "classify")
    spec: dict[str, Any] = {"white": 255}
    if not TASKS[task].gives_picture:
        if not (size := choices.input.get("size") or declared_size(graph)):
            raise SetupError("The graph does not fix its input's size: pass --size")
        spec = {"size": size, "resize": max(size) * 256 // 224}
        if not choices.input.keys() & {"mean", "std", "white"}:
            spec |= _IMAGENET
    return Manifest.model_validate({"format": 1, "task": task, "input": spec})
