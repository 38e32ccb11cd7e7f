"""No answer depends on its batch."""

import pytest

from foveate.repository.checks import check
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel
from tests.support import models
from tests.support.models import node
from tests.support.pictures import card, encoded

MIXING = {
    "minimum": [node("ReduceMin", ["input"], ["least"]), node("Sub", ["input", "least"], ["x"])],
    "maximum": [node("ReduceMax", ["input"], ["most"]), node("Div", ["input", "most"], ["x"])],
    "mean": [node("ReduceMean", ["input"], ["mean"]), node("Sub", ["input", "mean"], ["x"])],
    "dynamic quantization": [
        node("DynamicQuantizeLinear", ["input"], ["steps", "scale", "zero"]),
        node("DequantizeLinear", ["steps", "scale", "zero"], ["x"]),
    ],
}
PER_PICTURE = [
    node("ReduceMean", ["input"], ["mean"], axes=[1, 2, 3]),
    node("Sub", ["input", "mean"], ["x"]),
]


def stored(folder, before):
    return models.store(folder, models.quadrants(before=before), models.classifier_manifest())


@pytest.mark.parametrize("kind", MIXING)
def test_a_graph_that_mixes_its_batch_is_found(tmp_path, kind):
    found = check(Reference(StoredModel.open(stored(tmp_path / "own", MIXING[kind]))))
    assert "depends on the picture beside it" in found.unbatchable


def test_a_graph_that_measures_each_picture_alone_keeps_its_batches(tmp_path):
    assert not check(Reference(StoredModel.open(stored(tmp_path / "own", PER_PICTURE)))).unbatchable


def test_a_stored_one_runs_one_picture_at_a_time_and_says_so(start, tmp_path):
    stored(tmp_path / "own", MIXING["minimum"])
    server = start(models=tmp_path, batch_sizes="4,16")
    model = server.models()["own"]
    assert model["batch_sizes"] == [1] and "one picture at a time" in model["fallbacks"]["batching"]
    assert "one picture at a time" in server.log
    picture, black = encoded(card(), "PNG"), encoded(card(corners=[(0, 0, 0)] * 4), "PNG")
    files = [("f", each) for each in [picture, black] * 8]
    results = server.http.post("/classify/batch", files=files).json()["results"]
    alone = server.classify(picture).json()["predictions"]
    assert [each["predictions"] for each in results[::2]] == [alone] * 8
