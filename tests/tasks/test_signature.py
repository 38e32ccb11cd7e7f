import numpy as np
import pytest

from foveate.errors import BadParameter, ModelError
from foveate.repository.manifest import Manifest
from foveate.tasks.classify import Ranking, best_classes

HEADS = {
    "nsfw": {"task": "classify", "labels": ["no", "yes"], "activation": "sigmoid", "size": 1},
    "features": {"task": "embed", "size": 2},
    "kind": {"task": "classify", "labels": ["a", "b"], "activation": "softmax"},
}


def manifest(**keys):
    return Manifest(format=3, task="classify", input={"size": (8, 8)}, **keys)


def test_each_head_is_finished_in_its_own_way():
    signature = manifest(heads=HEADS).signature()
    (row,) = signature.postprocess(np.float32([[np.log(3), 7, 8, 0, np.log(4)]]))
    parts = {name: signature.part(row, name).tolist() for name in HEADS}
    assert parts == {
        "nsfw": pytest.approx([0.25, 0.75]),
        "features": [7, 8],
        "kind": pytest.approx([0.2, 0.8]),
    }


def test_a_graph_of_another_width_is_refused():
    with pytest.raises(ModelError, match="2 labels for 3 classes"):
        manifest(heads=HEADS).signature().check_sense([np.arange(6.0), -np.arange(1.0, 7)])


def test_a_head_is_chosen_only_where_there_is_no_doubt():
    signature = manifest(heads=HEADS).signature()
    assert signature.head_for("embed", None) == "features"
    assert signature.head_for("classify", "kind") == "kind"
    for name in (None, "features"):
        with pytest.raises(BadParameter, match="nsfw, kind"):
            signature.head_for("classify", name)


def test_each_label_has_its_own_threshold():
    output = {"activation": "sigmoid", "thresholds": [0.95, 0.1, 0.3]}
    task, scores = manifest(output=output).signature("abc").first, np.float32([0.9, 0.2, 0.4])
    for top_k, classes in ((None, [2, 1]), (1, [2])):
        selection = task.selection("scores", Ranking(threshold="model", top_k=top_k))
        assert task.select(scores[None], selection) == [(classes, scores[classes].tolist())]


@pytest.mark.parametrize("count", [5, 200])
def test_equal_scores_rank_by_index_whatever_the_count(count):
    rows = np.random.default_rng(0).integers(0, 99, (3, 300)).astype(np.float32)
    expected = [sorted(range(300), key=lambda at, row=row: -row[at])[:count] for row in rows]
    assert best_classes(rows, count)[0] == expected


@pytest.mark.parametrize(
    ("keys", "format"), [({"output": {"activation": "softmax"}}, 2), ({"heads": HEADS}, 3)]
)
def test_a_manifest_is_written_in_the_oldest_format_that_holds_it(tmp_path, keys, format):
    manifest(**keys).write(tmp_path / "model.toml")
    expected = manifest(**keys).model_dump() | {"format": format}
    assert Manifest.read(tmp_path / "model.toml").model_dump() == expected
