"""Models of each kind that users bring, added with the command and served by one server."""

import io
import json

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.support import exports, models
from tests.support.exports import CLASSIFIERS, EMBEDDERS, PETS, STYLES, Case, ending, linear
from tests.support.pictures import DATA, encoded, texture
from tests.support.server import Server

ORANGE = encoded(exports.orange(), "PNG")


def shared_cases():
    """The classifiers and the styles of ../shared/data, where it is at hand."""
    folder, classifiers, styles = DATA / "cases/models", {}, {}
    listed = json.loads((folder / "expected.json").read_text()) if folder.exists() else {}
    for name, entry in listed.items():
        model, flags = onnx.load(folder / f"{name}.onnx"), " ".join(entry["flags"])
        if "scores" in entry:
            classifiers[name] = Case(model, list(entry["scores"].values()), flags, entry["labels"])
        else:
            styles[name] = Case(model, lambda pixels: pixels, flags, None)
    return classifiers, styles


SHARED_CLASSIFIERS, SHARED_STYLES = shared_cases()
ALL_CLASSIFIERS, ALL_STYLES = CLASSIFIERS | SHARED_CLASSIFIERS, STYLES | SHARED_STYLES
# Folders of format 1, written by hand. Softmax is applied to whatever else they end in.
_Z = exports.logits(exports.ORANGE / 255)
FORMAT_1 = {
    "old-softmax": Case(linear(ending("Softmax")), exports.softmax(_Z)),
    "old-sigmoid": Case(linear(ending("Sigmoid")), exports.softmax(exports.sigmoid(_Z))),
    "old-one-logit": Case(linear(classes=1), [1], labels=["defect"]),
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, case in (ALL_CLASSIFIERS | EMBEDDERS | ALL_STYLES).items():
        assert exports.add(folder, name, case.model, case.flags, case.labels) == 0, name
    for name, case in FORMAT_1.items():
        models.store(folder / name, case.model, models.classifier_manifest(), case.labels)
    with Server(models=folder, default_model="sigmoid", batch_sizes=2, max_side=320) as server:
        yield server.wait_until_ready(800)


@pytest.mark.timeout(900)  # the first of them waits for every engine
@pytest.mark.parametrize("name", ALL_CLASSIFIERS | FORMAT_1)
def test_a_classifier_gives_its_own_scores(served, name):
    case = (ALL_CLASSIFIERS | FORMAT_1)[name]
    reply = served.classify(ORANGE, model=name)
    assert reply.status_code == 200, reply.text
    scores = {each["label"]: each["score"] for each in reply.json()["predictions"]}
    expected = dict(zip(case.labels or PETS, case.expected, strict=True))
    assert scores == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("name", EMBEDDERS)
def test_an_embedder_gives_its_own_vector(served, name):
    reply = served.http.post("/embed", content=ORANGE, params={"model": name})
    assert reply.status_code == 200, reply.text
    assert reply.json()["embedding"] == pytest.approx(EMBEDDERS[name].expected, abs=0.005)


@pytest.mark.parametrize("name", ALL_STYLES)
def test_a_style_paints_a_picture_of_another_size(served, name):
    pixels = texture(88, 52)
    query = {"model": name, "format": "png"}
    reply = served.http.post(
        "/stylize", content=encoded(Image.fromarray(pixels), "PNG"), params=query
    )
    assert reply.status_code == 200, reply.text
    painted = np.asarray(Image.open(io.BytesIO(reply.content)))
    np.testing.assert_allclose(painted, ALL_STYLES[name].expected(pixels), atol=1)


def test_the_activation_is_shown(served):
    shown = [served.models()[name]["activation"] for name in ("binary", "raw", "old-sigmoid")]
    assert shown == ["sigmoid", "none", "softmax"]


def test_none_of_them_needs_a_slower_precision(served, on_gpu):
    precisions = {name: model["precision"] for name, model in served.models().items()}
    assert precisions == dict.fromkeys(precisions, "fp16" if on_gpu else "fp32")
