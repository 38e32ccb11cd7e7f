"""A model whose scores tell which of its versions gave them."""

import numpy as np
import onnx

from foveate.repository.labels import write_labels
from foveate.repository.store import Store
from tests.support import models
from tests.support.pictures import JPEG

NAME = "pets"


def marked(number, megabytes=0):
    """Class `number` always wins. The megabytes are weights that add nothing to a score."""
    columns = max(1, megabytes * 2**20 // (4 * 25))
    constants = {
        "mark": np.eye(13, dtype=np.float32)[number] * 20,
        "wide": np.random.default_rng(number).random((12, columns), np.float32),
        "narrow": np.full((columns, 13), 0.01 / columns, np.float32),
    }
    after = [
        models.node("MatMul", ["flat", "wide"], ["hidden"]),
        models.node("Relu", ["hidden"], ["active"]),
        models.node("MatMul", ["active", "narrow"], ["even"]),
        models.node("Sum", ["logits", "even", "mark"], ["output"]),
    ]
    return models.quadrants(after=after, constants=constants)


def add_version(store, megabytes=0, labels=models.LABELS, name=NAME):
    with store.adding(name, new_version=True) as draft:
        onnx.save(marked(int(store.next_version(name)), megabytes), draft.folder / "model.onnx")
        models.classifier_manifest().write(draft.folder / "model.toml")
        write_labels(draft.folder / "labels.txt", labels)
    return draft.version


def store_with(folder, count, megabytes=0):
    store = Store(folder)
    for _ in range(count):
        add_version(store, megabytes)
    return store


def version_of(reply):
    """The version that a reply states, if its scores bear that out."""
    assert reply.status_code == 200, reply.text
    answer = reply.json()
    assert str(answer["predictions"][0]["index"]) == answer["version"]
    return answer["version"]


def served(server, **query):
    return version_of(server.classify_apart(JPEG, **query))


def load(server, name=NAME, action="load"):
    return server.http.post(f"/v2/repository/models/{name}/{action}")


def roll_out(server, store, *versions):
    store.use(NAME, versions)
    reply = load(server)
    assert reply.status_code == 200, reply.text
