"""A model that is taught on the default base, which is downloaded, and on real photos."""

import numpy as np
import onnx
import pytest

from foveate.images.files import read_upright
from foveate.repository.graph import files
from foveate.repository.graph.half import to_half
from foveate.repository.store import Store
from foveate.tasks.planes import preprocess
from tests.support.pictures import needs_data
from tests.support.recipes import recipe_for, rtx
from tests.support.server import Server, foveate
from tests.support.teaching import PHOTOS, write_examples


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teach")
    write_examples(folder / "cards", {"a": ("nw", 3), "b": ("se", 3), "none of these": ("ne", 2)})
    result = foveate("teach", folder / "cards", "--models", folder / "models", "--device", "cpu")
    assert result.returncode == 0, result.stderr
    assert Store(folder / "models").defaults() == {"classify": "cards", "embed": "dinov2-small"}
    return Store(folder / "models").open("cards")


def test_its_engine_builds(cards):
    recipe = recipe_for(cards.manifest, "fp16")
    from foveate.backends.cuda.engines.plans import Target, build_plan

    graph = recipe.prepare(onnx.load(cards.graph))
    assert build_plan(rtx(), graph, recipe.profile, Target(89, 8 << 30), print)


@needs_data
def test_animals_get_their_class_and_objects_get_none(tmp_path):
    flags = ["--name", "animals", "--models", tmp_path, "--device", "cpu"]
    result = foveate("teach", PHOTOS / "train", *flags)
    assert result.returncode == 0, result.stderr
    with Server(models=tmp_path, device="cpu") as server:
        server.wait_until_ready()

        def label(file):
            return server.classify(file.read_bytes()).json()["predictions"][0]["label"]

        assert sum(label(file) == file.parent.name for file in PHOTOS.glob("test/*/*")) >= 52
        objects = PHOTOS.glob("strangers/objects/*")
        assert sum(label(file) == "none of these" for file in objects) >= 44

    stored = Store(tmp_path).open("animals")
    signature, graph = stored.signature, onnx.load(stored.graph)
    photos = [read_upright(file, 100) for file in sorted(PHOTOS.glob("strangers/*/*"))[::10]]
    planes = np.stack(
        [
            preprocess(each, signature.window(each.shape[1::-1], 0), signature.input)
            for each in photos
        ]
    )
    wide = files.run(files.open_session(graph), planes)[0]
    half = files.run(files.open_session(to_half(graph)), planes.astype(np.float16))[0]
    np.testing.assert_allclose(signature.postprocess(half), signature.postprocess(wide), atol=0.03)
