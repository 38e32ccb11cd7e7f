"""Puts a model into the store, once it has been seen to run."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from pydantic import ValidationError

from foveate.errors import ModelError, SetupError, one_line
from foveate.importing import catalogue
from foveate.importing.deducing import inheritance
from foveate.importing.deducing.deduce import deduce, refuse_idle_flags
from foveate.importing.deducing.inheritance import Previous
from foveate.importing.sources import prompts
from foveate.importing.sources.choices import Choices
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings
from foveate.importing.sources.reading import read_source, refuse_address
from foveate.repository.checks import check
from foveate.repository.graph.normalize import normalize
from foveate.repository.labels import write_labels
from foveate.repository.manifest import Manifest
from foveate.repository.reference import Reference
from foveate.repository.store import CATALOGUE, Store, StoredModel
from foveate.repository.versions import GRAPH, LABELS, MANIFEST

log = logging.getLogger(__name__)


class Added(NamedTuple):
    version: str
    manifest: Manifest
    report: list[str]
    """The lines that say what was found, and where."""


def add(store: Store, source: str, name: str, choices: Choices, new_version: bool = False) -> Added:
    refuse_address(source)
    found = Findings(choices)
    with _explaining(source):
        previous = _previous(store, name, found) if new_version else None
    with store.adding(name, new_version, previous.stored if previous else None) as draft:
        with _explaining(source):
            if source in CATALOGUE.names():
                graph, keys = _from_catalogue(source, found)
            else:
                graph, origin = read_source(source, found)
                if found["task"] and not found.heads:  # before questions that would be in vain
                    store.check_same_tasks(name, [found["task"]])
                graph, keys = deduce(graph, found, previous), {"source": origin}
            manifest, labels = found.manifest(**keys), found["labels"] or []
            if found["zero_shot"]:
                prompts.write(graph, found)
            graph = normalize(graph, manifest)
        write_model(draft.folder, graph, manifest, labels)
    report = found.report()
    if previous:
        reworded = inheritance.rewordings(previous, found)
        report += inheritance.differences(previous.stored, manifest, labels, reworded)
    return Added(draft.version, manifest, report)


def write_model(
    folder: Path, graph: onnx.ModelProto, manifest: Manifest, labels: list[str]
) -> None:
    """Writes a version's files into a draft's folder, and raises ModelError unless they run."""
    if manifest.has_labels_file:
        write_labels(folder / LABELS, labels)
    manifest.write(folder / MANIFEST)
    onnx.save(graph, folder / GRAPH)
    if unbatchable := check(Reference(StoredModel.open(folder))).unbatchable:
        log.warning("%s", unbatchable)


def _previous(store: Store, name: str, found: Findings) -> Previous | None:
    if not store.versions(name):
        return None
    try:
        previous = Previous.read(store.open(name))
        inheritance.inherit_outputs(found, previous)
    except ModelError as error:
        log.warning("The version in use is broken, so it passes nothing on: %s", error)
        return None
    return previous


def _from_catalogue(name: str, found: Findings) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """Fetches a model whose manifest in the catalogue answers every question."""
    choices = found.choices
    if choices.arch or choices.output or choices.output_range or found.heads or choices.examples:
        flags = "--arch, --output, --output-range, --head and --examples"
        raise SetupError(f"{flags} are not for {name}, which the catalogue describes")
    manifest, graph, labels = catalogue.fetch(name)
    reason = "from the catalogue"
    found.state(reason, task=manifest.task)
    if manifest.task == "embed":
        found.state(reason, embedding=manifest.output["size"])
    if found["task"] != manifest.task:
        raise SetupError(f"{name} is a model to {manifest.task}, not to {found['task']}")
    refuse_idle_flags(found)
    table = {"white": manifest.input.white} | manifest.input.model_dump(exclude_unset=True)
    found.offer_input(Origin.STATED, reason, **table)
    if labels:
        found.learn(Origin.FLAG, "", activation=choices.activations.get(""))
        found.state(reason, labels=labels, activation="softmax")
    return graph, manifest.model_dump(include={"instance_norm", "max_batch", "source"})


@contextmanager
def _explaining(source: str) -> Iterator[None]:
    """Given a file that they don't expect, the libraries that read models raise anything."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (SetupError, ValidationError):
        raise
    except Exception as error:
        raise SetupError(f"Can't make a model of {source}: {one_line(error)[:400]}") from None
