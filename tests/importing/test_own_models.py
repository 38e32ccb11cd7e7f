"""ONNX files as other tools export them, added with the command and then served."""

import numpy as np
import onnx
import pytest

from foveate.cli import main
from foveate.repository.labels import write_labels
from tests.support import models, norms
from tests.support.models import SIDE, node
from tests.support.pictures import CORNERS, JPEG, assert_close, card, encoded
from tests.support.server import Server, problem

PLAIN = ["--resize", f"{SIDE}x{SIDE}", "--mean", "0", "--std", "1", "--activation", "softmax"]
SCALE, BIAS = [0.2, 0.3, 0.1], [0.5, 0.1, 0.4]


def nvidia_norm(source, target, **fields):
    fields = {"epsilon": 1e-3, "bias": BIAS, "relu": 0, "alpha": 0.0} | fields
    return node("InstanceNormalization_TRT", [source], [target], "norm7", **fields)


SAME_AS_QUADRANTS = {
    "fixed-batch": models.quadrants(batch=1),
    "batch-of-8": models.quadrants(batch=8),
    "softmax": models.quadrants(after=[node("Softmax", ["logits"], ["output"])]),
    "nhwc": models.quadrants(
        shape=[1, SIDE, SIDE, 3], before=[node("Transpose", ["input"], ["x"], perm=[0, 3, 1, 2])]
    ),
}
NORMALIZING = {
    "scales": (1, [nvidia_norm("input", "x", scales=SCALE)]),
    "scale-relu": (0, [nvidia_norm("input", "x", scale=SCALE, relu=1)]),
    "leaky-3d": (
        0.5,
        [
            node("Reshape", ["input", "lines"], ["long"]),
            nvidia_norm("long", "normal", scale=SCALE, relu=1, alpha=0.5),
            node("Reshape", ["normal", "planes"], ["x"]),
        ],
    ),
}
SHAPES = {"lines": np.array([0, 3, -1]), "planes": np.array([0, 3, SIDE, SIDE])}


def add(folder, name, graph, labels=models.LABELS):
    onnx.save(graph, folder / "upload.onnx")
    write_labels(folder / "names.txt", labels)
    files = [folder / "upload.onnx", "--labels", folder / "names.txt", "--models", folder]
    return main(["add", *map(str, files), "--name", name, *PLAIN])


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, graph in SAME_AS_QUADRANTS.items():
        assert add(folder, name, graph) == 0
    for name, (_, nodes) in NORMALIZING.items():
        assert add(folder, name, models.quadrants(before=nodes, constants=SHAPES)) == 0
    broken = models.store(folder / "broken", models.quadrants(), models.classifier_manifest())
    (broken / "model.onnx").write_text("<html>")
    with Server(models=folder, default_model="nhwc", batch_sizes=4) as server:
        yield server.wait_until_ready()


@pytest.mark.parametrize("name", SAME_AS_QUADRANTS)
def test_every_export_gives_the_same_scores(own, name):
    assert_close(models.seen(own, JPEG, model=name), CORNERS)


@pytest.mark.parametrize("name", NORMALIZING)
def test_nvidias_plugin_node_gives_the_right_values(own, name):
    picture = card((SIDE, SIDE))
    planes = np.asarray(picture).transpose(2, 0, 1)[None] / 255
    expected = norms.instance_norm(planes, SCALE, BIAS, NORMALIZING[name][0], epsilon=1e-3)
    corners = 255 * expected[0, :, :: SIDE - 1, :: SIDE - 1].reshape(3, 4).T
    assert_close(models.seen(own, encoded(picture, "PNG"), model=name), corners, levels=1)


def test_a_broken_model_is_reported_and_stops_no_other(own):
    states = {name: model["state"] for name, model in own.models().items()}
    assert states.pop("broken") == "failed"
    assert set(states.values()) == {"ready"}
    assert "as ONNX" in own.models()["broken"]["detail"]
    assert problem(own.classify(JPEG, model="broken")) == (503, "model_failed")


@pytest.mark.parametrize(
    ("before", "labels", "words"),
    [
        ([], ["background", *models.LABELS], "14 labels for 13 classes"),
        ([nvidia_norm("input", "x", scale=[1.0] * 2)], models.LABELS, "'norm7' has 2 scales and 3"),
        ([node("Sub", ["input", "input"], ["x"])], models.LABELS, "same output"),
        ([node("Mystery", ["input"], ["x"])], models.LABELS, "Mystery"),
    ],
)
def test_a_model_that_fails_its_run_is_not_kept(tmp_path, capsys, before, labels, words):
    assert add(tmp_path, "bad", models.quadrants(before=before), labels) == 2
    assert words in capsys.readouterr().err
    assert not list(tmp_path.glob("*/"))


def test_list_and_remove(tmp_path, capsys):
    def listed():
        capsys.readouterr()
        assert main(["list", "--models", str(tmp_path)]) == 0
        return capsys.readouterr().out

    assert [add(tmp_path, name, models.quadrants()) for name in ("own", "own", "../out")] == [
        0,
        2,
        2,
    ]
    assert "own  classify  32x32, 13 classes" in listed()
    removals = [main(["remove", name, "--models", str(tmp_path)]) for name in ("..", "own", "own")]
    assert removals == [2, 0, 2]
    assert "nothing" in listed()
