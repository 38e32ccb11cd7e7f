"""Graphs that begin or end in a way that would give wrong answers if it were overlooked."""

import numpy as np
import onnx
import pytest

from foveate.cli import main
from foveate.images.samples import sample
from foveate.repository.checks import check, prepare
from foveate.repository.labels import write_labels
from foveate.repository.reference import Reference
from foveate.repository.store import Store
from tests.support import models
from tests.support.models import node

CAFFE_MEAN = np.float32([103.9, 116.8, 123.7]).reshape(1, 3, 1, 1)
CONSTANTS = {
    "all": np.array([13]),
    "zero": np.float32(0),
    "one": np.float32(1),
    "bgr": CAFFE_MEAN,
    "rgb": CAFFE_MEAN[:, ::-1],
    **{str(number): np.array([number]) for number in (-1, -999, 1, 3)},
    "byte": np.float32(255),
    "unit_bgr": CAFFE_MEAN / 255,
    "flip": np.array([2, 1, 0]),
}
SORTED = [node("Softmax", ["logits"], ["p"]), node("TopK", ["p", "all"], ["output", "indexes"])]
WRITTEN_OUT_SIGMOID = [
    node("Neg", ["logits"], ["a"]),
    node("Exp", ["a"], ["b"]),
    node("Add", ["b", "one"], ["c"]),
    node("Reciprocal", ["c"], ["output"]),
]


@pytest.fixture
def add(tmp_path):
    def add(graph, *flags, name="own"):
        onnx.save(graph, file := tmp_path / "own.onnx")
        write_labels(names := tmp_path / "names.txt", models.LABELS)
        given = [file, "--labels", names, "--models", tmp_path, "--name", name, *flags]
        given += ["--assume", "imagenet"]
        return None if main(["add", *map(str, given)]) else Store(tmp_path).open(name)

    return add


def scores(stored):
    picture, task = sample(0), stored.signature
    window = task.window(picture.size, 0)
    return task.postprocess(Reference(stored).infer(prepare(picture, task)[None], window))


def test_sorted_scores_are_refused_with_the_tensor_to_take(add, capsys):
    graph = models.quadrants(after=SORTED, constants=CONSTANTS)
    assert not add(graph)
    assert not add(graph, "--activation", "none")
    assert capsys.readouterr().err.count("pass --output p") == 2
    plain = add(models.quadrants(), name="plain")
    assert np.allclose(scores(add(graph, "--output", "p")), scores(plain))


@pytest.mark.parametrize(
    "ending", [WRITTEN_OUT_SIGMOID, [node("Clip", ["logits", "zero", "one"], ["output"])]]
)
def test_an_output_that_is_kept_from_0_to_1_gets_no_softmax_unasked(add, capsys, ending):
    graph = models.quadrants(after=ending, constants=CONSTANTS)
    assert not add(graph)
    assert "--activation none" in capsys.readouterr().err
    assert add(graph, "--activation", "none").signature.first.activation == "none"


def reversed_along(axis):
    return node("Slice", ["input", "-1", "-999", axis, "-1"], ["f"])


@pytest.mark.parametrize(
    ("start", "channels"),
    [
        ([node("Sub", ["input", "bgr"], ["x"])], "bgr"),
        ([node("Sub", ["input", "rgb"], ["x"])], "rgb"),
        (
            [node("Gather", ["input", "flip"], ["f"], axis=1), node("Sub", ["f", "bgr"], ["x"])],
            "rgb",
        ),
        (
            [node("Gather", ["input", "flip"], ["f"], axis=1), node("Sub", ["f", "rgb"], ["x"])],
            "bgr",
        ),
        ([reversed_along("1"), node("Sub", ["f", "rgb"], ["x"])], "bgr"),
        ([reversed_along("3"), node("Sub", ["f", "rgb"], ["x"])], "rgb"),
        ([node("Div", ["input", "byte"], ["u"]), node("Sub", ["u", "unit_bgr"], ["x"])], "bgr"),
    ],
)
def test_the_mean_that_a_graph_subtracts_tells_its_channels(add, start, channels):
    spec = add(models.quadrants(before=start, constants=CONSTANTS)).manifest.input
    assert (spec.channels, spec.white, spec.mean) == (channels, 255, (0, 0, 0))


def test_an_output_whose_batch_was_squeezed_away(add):
    graph = models.quadrants(batch=1, after=[node("Squeeze", ["logits"], ["output"])])
    del graph.graph.output[0].type.tensor_type.shape.dim[0]
    squeezed, plain = add(graph), add(models.quadrants(), name="plain")
    assert check(Reference(squeezed)).unbatchable
    assert np.allclose(scores(squeezed), scores(plain))
