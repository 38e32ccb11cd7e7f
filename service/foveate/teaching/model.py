"""Writes a taught model's files, and remembers in them how it was taught."""

import json
import logging
from pathlib import Path

from foveate.errors import ModelError
from foveate.importing import storing
from foveate.repository.graph import files
from foveate.repository.graph.normalize import normalize
from foveate.repository.manifest import FORMAT, Manifest
from foveate.repository.store import Store, StoredModel
from foveate.teaching.graph import append_head, keep_columns
from foveate.teaching.head import Head
from foveate.teaching.recipe import Recipe

log = logging.getLogger(__name__)

_RECIPE = "foveate.teach"
"""The key under which a taught graph's metadata holds its recipe."""


def recipe_of(store: Store, name: str) -> Recipe:
    """Reads that of the version in use. One that was not taught passes on the usual recipe."""
    try:
        entries = files.read(store.open(name).graph).metadata_props
    except ModelError as error:
        log.warning("The version in use is broken, so it passes nothing on: %s", error)
        return Recipe()
    return Recipe(**next((json.loads(e.value) for e in entries if e.key == _RECIPE), {}))


def write(folder: Path, base: StoredModel, recipe: Recipe, head: Head, labels: list[str]) -> None:
    """The model takes pictures just as its base does, and needs the base no longer."""
    graph = normalize(files.read(base.graph), base.manifest)
    if len(rows := base.signature.rows) > 1:
        names = list(rows)
        before = names[: names.index(base.signature.head_for("embed", recipe.head))]
        start = sum(rows[name].graph_width for name in before)
        keep_columns(graph, start, start + len(head.weights))
    append_head(graph, head)
    graph.metadata_props.add(key=_RECIPE, value=json.dumps(recipe._asdict()))
    inherited = base.manifest.model_dump(exclude={"format", "task", "output", "heads"})
    output = {"activation": "softmax"}
    manifest = Manifest(format=FORMAT, task="classify", output=output, **inherited)
    storing.write_model(folder, normalize(graph, manifest), manifest, labels)
