from importlib.util import find_spec

import pytest

from foveate.repository.manifest import Manifest
from tests.support import models
from tests.support.server import Server


@pytest.fixture(scope="session")
def full_server(tmp_path_factory):
    """Shared. It has gRPC, each task, and a model "pair" whose default version, 2, is negated."""
    folder = tmp_path_factory.mktemp("models")
    negated = models.quadrants(after=[models.node("Neg", ["logits"], ["output"])])
    embedder = Manifest(format=2, task="embed", input={"size": (32, 32)}, output={"size": 13})
    models.store(folder / "quadrants", models.quadrants(), models.classifier_manifest())
    models.store(folder / "pair", models.quadrants(), models.classifier_manifest())
    models.store(folder / "pair/2", negated, models.classifier_manifest())
    (folder / "pair/versions.toml").write_text("use = [2, 1]\nlast = 2\n")
    models.store(folder / "vector", models.quadrants(), embedder)
    models.store(folder / "tint", models.style_net(), models.style_manifest())
    grpc_port = 0 if find_spec("grpc_health") else None
    with Server(models=folder, default_model="quadrants", workers=2, grpc_port=grpc_port) as server:
        yield server.wait_until_ready()
