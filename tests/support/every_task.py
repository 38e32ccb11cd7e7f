"""A models folder with each task, heads, and a "pair" whose version in use, 2, is negated."""

from foveate.repository.manifest import Manifest
from tests.support import heads, models


def store(folder):
    negated = models.quadrants(after=[models.node("Neg", ["logits"], ["output"])])
    embedder = Manifest(format=2, task="embed", input={"size": (32, 32)}, output={"size": 13})
    models.store(folder / "quadrants", models.quadrants(), models.classifier_manifest())
    models.store(folder / "pair", models.quadrants(), models.classifier_manifest())
    models.store(folder / "pair/2", negated, models.classifier_manifest())
    (folder / "pair/versions.toml").write_text("use = [2, 1]\nlast = 2\n")
    models.store(folder / "vector", models.quadrants(), embedder)
    models.store(folder / "tint", models.style_net(), models.style_manifest())
    heads.store(folder / "heads")
    return folder
