"""What each kind of model gives, and how it is chosen."""

import numpy as np
import pytest

import foveate
from foveate.errors import BadParameter, SetupError
from tests.support import models
from tests.support.columns import seen
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded

SOURCE = ["error", "model", "version"]


def test_a_classifiers_columns(quadrants):
    out = quadrants.predict([JPEG, b""], top_k=3)
    assert list(out) == ["index", "label", "score", *SOURCE]
    assert [out[name].shape for name in out] == [(2, 3)] * 3 + [(2,)] * 3
    assert list(out["label"][0]) == [models.LABELS[index] for index in out["index"][0]]
    assert (list(out["model"]), list(out["version"])) == (["quadrants"] * 2, ["1"] * 2)
    widths = [quadrants.predict([JPEG], top_k=top_k)["score"].shape[1] for top_k in (None, 99)]
    assert widths == [5, 13]
    assert quadrants.predict([])["index"].shape == (0, 5)


def test_a_threshold_leaves_short_rows_padded(load):
    dark = card(corners=[(5, 0, 0), (20, 0, 0), (5, 0, 0), (5, 0, 0)])
    out = load("heads").predict([card(), dark], output="red", threshold="model")
    assert out["label"].tolist() == [["se", "ne"], ["ne", None]]
    assert out["index"].tolist() == [[3, 1], [1, -1]] and np.isnan(out["score"][1, 1])


def test_an_embedders_columns(load):
    out = load("vector").predict([JPEG, b"no picture"])
    assert list(out) == ["embedding", *SOURCE] and out["embedding"].dtype == np.float32
    assert_close(out["embedding"][0, :12].reshape(3, 4).T * 255 / 4, CORNERS)
    assert np.isnan(out["embedding"][1]).all()


def test_a_styles_column(load, server):
    out = load("tint").predict([JPEG, b""], max_side=48)
    expected = foveate.Client(server.url).stylize(JPEG, format="png", max_side=48).image()
    assert_close(out["picture"][0], np.asarray(expected), 2)
    assert out["picture"][1] is None


def test_an_output_is_chosen(load):
    predictor = load("heads")
    assert_close(predictor.predict([JPEG], output="blue")["embedding"], CORNERS[:, 2])
    assert predictor.predict([JPEG], output="green", top_k=1)["label"].tolist() == [["se"]]
    for output, words in [(None, "choose one"), ("pink", "there is no 'pink'")]:
        with pytest.raises(BadParameter, match=words):
            predictor.predict([JPEG], output=output)
    with pytest.raises(BadParameter, match="top_k: it means nothing"):
        predictor.predict([JPEG], output="blue", top_k=2)


@pytest.mark.parametrize(
    "option", [{"top_k": 0}, {"threshold": 2}, {"bits": 17}, {"topk": 1}, {"max_side": 9}]
)
def test_a_bad_option_is_refused_by_name(quadrants, option):
    with pytest.raises(BadParameter, match=f"^{next(iter(option))}: "):
        quadrants.predict([JPEG], **option)


def test_two_versions_are_open_at_once(load):
    in_use, first = load("pair"), load("pair:1")
    assert (in_use.version, first.predict([JPEG])["version"][0]) == ("2", "1")
    assert_close(seen(first.predict([JPEG], top_k=13)), CORNERS)
    assert_close(-seen(in_use.predict([JPEG], top_k=13)), CORNERS)


def test_the_default_classifier_and_what_is_not_there(load):
    assert load(None, default_model="pair").model == "pair"
    for model, words in [("dogs", "holds no model"), ("pair:7", "no version"), ("", "no model")]:
        with pytest.raises(SetupError, match=words):
            load(model)
    with pytest.raises(SetupError, match="CUDA_VISIBLE_DEVICES"):
        load("pair", device="cpu:0,1")


def test_a_dict_of_columns_comes_back_with_the_results(quadrants, tmp_path):
    (path := tmp_path / "a.png").write_bytes(encoded(card(), "PNG"))
    structs = [{"bytes": JPEG, "path": "gone.jpg"}, {"bytes": None, "path": str(path)}]
    for cells, stays in [([JPEG] * 2, False), (structs, False), ([str(path)] * 2, True)]:
        batch = {"id": np.arange(2), "image": np.array(cells, object)}
        out = quadrants(batch, column="image", top_k=13)
        assert list(out) == ["id", *["image"] * stays, "index", "label", "score", *SOURCE]
        assert_close(seen(out), CORNERS)
    boxed = {"image": [JPEG], "box": np.array([[0, 0, 90, 60]])}
    assert_close(seen(quadrants(boxed, column="image", box_column="box", top_k=13)), CORNERS[0])


def test_no_column_is_overwritten(quadrants):
    batch = {"bytes": [JPEG], "label": [7]}
    with pytest.raises(BadParameter, match=r"overwrite the column 'label'.*prefix"):
        quadrants(batch, column="bytes")
    out = quadrants(batch, column="bytes", prefix="our_", top_k=1)
    assert (out["label"], out["our_label"].tolist()) == ([7], [["r se"]])
    with pytest.raises(BadParameter, match="The columns are: bytes, label"):
        quadrants(batch, column="image")
