"""Models that come, break and go while the clients ask. It is all done to a copy of the folder."""

import os
import shutil
import signal

import numpy as np
import onnx
import onnx.parser

from foveate.repository.graph import editing
from foveate.repository.labels import write_labels
from foveate.repository.manifest import Manifest
from foveate.repository.removal import remove_model
from foveate.repository.store import Store
from foveate.repository.versions import GRAPH, LABELS, MANIFEST

GUESTS = ("0-guest", "zz-guest")  # one sorts before the real models, and one after
_RELOAD_SECONDS = 240  # on a GPU, a guest's engines are built first
_GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
guest (float[N, 3, 32, 32] image) => (float[N, 3] logits) {
    pooled = GlobalAveragePool(image)
    means = Flatten(pooled)
    logits = Add(means, mark)
}
"""


def mirror(models, server):
    """A folder of links to the given models' files, so that breaking one harms no original."""
    drafts = shutil.ignore_patterns(".*")
    shutil.copytree(models.absolute(), _store(server).folder, False, drafts, os.symlink)
    return _store(server).folder


def is_from(guest, answer):
    """A guest's weights pick its own class, and its labels hold its name."""
    best = answer["predictions"][0]
    return (answer["model"], best["label"], best["index"]) == (guest, guest, GUESTS.index(guest))


def add_models(server):
    for name in GUESTS:
        with _store(server).adding(name) as draft:
            graph = onnx.parser.parse_model(_GRAPH)
            mark = np.eye(3, dtype=np.float32)[GUESTS.index(name)] * 2
            editing.add_constant(graph.graph, "mark", mark)
            onnx.save(graph, draft.folder / GRAPH)
            write_labels(draft.folder / LABELS, [name] * 3)
            Manifest(format=1, task="classify", input={"size": (32, 32)}).write(
                draft.folder / MANIFEST
            )
    _reload(server, lambda models: all(models.get(g, {}).get("state") == "ready" for g in GUESTS))


def break_models(server):
    """The default's manifest and a guest's graph, and then it mends them."""
    store = _store(server)
    files = {server.model: MANIFEST, GUESTS[0]: GRAPH}
    paths = [store.folder_of(name) / file for name, file in files.items()]
    for path in paths:
        path.rename(path.with_suffix(".whole"))
        path.write_text("cut off")
    try:
        _reload(server, lambda models: all(models[name]["detail"] for name in files))
    finally:
        for path in paths:
            path.with_suffix(".whole").replace(path)
    _reload(server, lambda models: not any(models[name]["detail"] for name in files))


def remove_models(server):
    for name in GUESTS:
        remove_model(_store(server), name)
    _reload(server, lambda models: models.keys().isdisjoint(GUESTS))


def _store(server):
    return Store(server.folder / "models")


def _reload(server, followed):
    server.process.send_signal(signal.SIGHUP)
    server.wait_for(
        lambda: followed({model["name"]: model for model in server.models()}),
        "it to follow the folder",
        _RELOAD_SECONDS,
    )
