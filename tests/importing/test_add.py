"""What `foveate add` says: all that it inferred, or the flag that would settle a doubt."""

import copy

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from foveate.cli import main
from foveate.errors import ModelError
from foveate.repository.graph.normalize import normalize
from foveate.repository.manifest import Manifest
from foveate.repository.store import Store
from tests.support import exports
from tests.support.exports import PETS, ending, linear, style
from tests.support.kinds import convolutional
from tests.support.models import node

PERCENT = linear(
    ending("Softmax", target="s"),
    node("Mul", ["s", "all"], ["y"]),
    constants={"all": np.float32(100)},
)
CLASS_NUMBER = linear(ending("ArgMax", axis=1), outputs={"y": ["N", 1]}, gives=TensorProto.INT64)
SIGNED = copy.deepcopy(exports.BYTES_IN)
SIGNED.graph.input[0].type.tensor_type.elem_type = TensorProto.INT8
ONE_SIZE = style(
    node("Add", ["x", "mask"], ["y"]),
    shape=(1, 3, 32, 32),
    constants={"mask": np.eye(32, dtype="f")},
)
LEARNING = linear(
    before=[
        node("BatchNormalization", ["input", *"ssss"], ["x", "mean", "spread"], training_mode=1)
    ],
    constants={"s": np.ones(3, "f")},
)
DROPPING = linear(
    node("Dropout", ["z", "half", "on"], ["y"]), constants={"half": np.float32(0.5), "on": True}
)
TWO_INPUTS = linear(node("Add", ["z", "age"], ["y"]))
TWO_INPUTS.graph.input.append(onnx.helper.make_tensor_value_info("age", TensorProto.FLOAT, [1, 1]))
BOXES = linear(ending("Relu", target="boxes"), outputs={"z": ["N", 4], "boxes": ["N", 4]})
MASKS = convolutional(outputs={"active": ["N", 4, 32, 32]})
ANCHORS = convolutional(
    node("Reshape", ["active", "lines"], ["y"]),
    outputs={"y": ["N", 4, 1024]},
    constants={"lines": np.array([0, 4, -1])},
)
UPSCALER = style(
    node("Resize", ["x", "", "twice"], ["y"]), constants={"twice": np.float32([1, 1, 2, 2])}
)
REFUSED = {
    "tie": (exports.TIE, "", PETS, "They are y (?x4), z (?x4). Pass --output NAME"),
    "no-fit": (exports.TIE, "", PETS[:3], "Which output holds the scores?"),
    "no-such-output": (exports.TIE, "--output q", PETS, "no tensor q"),
    "class-number": (CLASS_NUMBER, "", PETS, "pass --output"),
    "no-labels": (linear(), "", None, "--labels FILE"),
    "other-activation": (linear(ending("Sigmoid")), "--activation softmax", PETS, "Leave it out"),
    "twice": (exports.SPELT_OUT, "--activation sigmoid", PETS, "probabilities already"),
    "percent": (PERCENT, "", PETS, "--activation none"),
    "softmax-of-one": (linear(classes=1), "--activation softmax", ["a"], "always 1"),
    "normalized-bytes": (exports.BYTES_IN, "--mean 0.5 --std 0.5", PETS, "--white 255 --mean 0"),
    "signed-bytes": (SIGNED, "", PETS, "--mean 128"),
    "detector": (linear(metadata=exports.ULTRALYTICS | {"task": "detect"}), "", PETS, "detect"),
    "range": (linear(metadata={"Image.NominalPixelRange": "Wide"}), "", PETS, "--white"),
    "black-style": (style(ending("Tanh", "x")), "", None, "--output-range"),
    "one-size": (ONE_SIZE, "", None, "32x32 only"),
    "scores-as-embedding": (linear(ending("Softmax")), "--task embed", None, "Pass --output"),
    "grid-as-embedding": (
        style(ending("Relu", "x"), shape=(1, 3, 8, 8)),
        "--task embed",
        None,
        "not one row",
    ),
    "idle-labels": (linear(), "--task embed", PETS, "--labels is not for a model to embed"),
    "labels-for-a-style": (exports.CLIPPED, "", PETS, "as a segmenter"),
    "idle-head": (linear(), "--activation z=softmax", PETS, "no --head makes a classifier"),
    "idle-colour": (linear(), "--fit crop --pad-colour 0", PETS, "is for --fit pad"),
    "grey-for-colour": (linear(), "--channels grey", PETS, "takes three channels"),
    "learning-norm": (LEARNING, "", PETS, "Call eval()"),
    "dropout-on": (DROPPING, "", PETS, "Call eval()"),
    "two-inputs": (TWO_INPUTS, "", PETS, "has 2 inputs"),
    "video": (linear(shape=["N", 3, 8, 32, 32]), "", PETS, "no batch of grey or colour"),
    "four-channels": (linear(shape=["N", 4, 32, 32]), "", PETS, "no batch of grey or colour"),
    "detector-by-boxes": (BOXES, "", None, "This is a detector"),
    "detector-by-shape": (ANCHORS, "", PETS, "(?x4x1024), as a detector"),
    "segmenter": (MASKS, "", PETS, "as a segmenter"),
    "upscaler": (UPSCALER, "", None, "as an upscaler"),
    "idle-range": (linear(), "--output-range 0,1", PETS, "--output-range is not for"),
    "idle-prompt": (linear(), "--prompt {}", PETS, "--prompt is for"),
    "idle-arch": (linear(), "--arch resnet18", PETS, "--arch is for"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubt_is_refused_with_its_cure(tmp_path, capsys, name):
    model, flags, labels, words = REFUSED[name]
    assert exports.add(tmp_path, name, model, flags, labels) == 2
    assert words in capsys.readouterr().err
    assert Store(tmp_path).names() == []


def test_bare_weights_need_their_architecture(tmp_path, capsys):
    (tmp_path / "weights.pt").touch()
    assert main(["add", str(tmp_path / "weights.pt"), "--models", str(tmp_path)]) == 2
    assert "Pass --arch" in capsys.readouterr().err


@pytest.mark.parametrize(("file", "words"), [("a.keras", "Keras"), ("a.tflite", "tf2onnx")])
def test_another_format_is_named(tmp_path, capsys, file, words):
    (tmp_path / file).touch()
    assert main(["add", str(tmp_path / file), "--models", str(tmp_path / "m")]) == 2
    assert words in capsys.readouterr().err


def test_it_prints_what_it_inferred_and_from_what(tmp_path, capsys):
    model = linear(ending("Sigmoid"), outputs={"f": ["N", 3], "y": ["N", 4]})
    assert exports.add(tmp_path, "pets", model, "--crop-offset round") == 0
    assert capsys.readouterr().out.splitlines() == [
        f"Added pets to {tmp_path}",
        "Its input: size (32, 32), resize 36, crop_offset round, filter bilinear, channels rgb, "
        "white 1.0, mean (0.485, 0.456, 0.406), std (0.229, 0.224, 0.225)",
        "  4 labels (cat ... owl): from names.txt, read as one name a line",
        "  size (32, 32): from the graph's input",
        "  task classify: from the shape of the graph's output",
        "  output y, white 1, mean (0.485, 0.456, 0.406), std (0.229, 0.224, 0.225), channels rgb, "
        "fit crop, resize 36: from --assume imagenet",
        "  activation sigmoid: the graph ends in Sigmoid",
    ]


def test_a_new_version_is_stored_and_not_used(tmp_path, capsys):
    assert exports.add(tmp_path, "pets", linear(), "--new-version") == 0
    assert "It is version 1, and is the one in use." in capsys.readouterr().out
    assert exports.add(tmp_path, "pets", linear(ending("Sigmoid")), "--new-version") == 0
    assert f"run `foveate use pets 2 --models {tmp_path}`" in capsys.readouterr().out
    assert exports.add(tmp_path, "pets", linear(), "--new-version --task embed", None) == 2
    store = Store(tmp_path)
    assert store.versions("pets") == ["1", "2"]
    assert [store.open("pets", v).signature.first.activation for v in ("", "2")] == [
        "softmax",
        "sigmoid",
    ]


def test_ultralytics_crops_the_largest_square(tmp_path):
    case = exports.CLASSIFIERS["ultralytics"]
    assert exports.add(tmp_path, "yolo", case.model, labels=None) == 0
    assert Store(tmp_path).open("yolo").signature.window((70, 64), 0) == (35, 32, 2, 0, 32, 32)


def manifest(activation):
    spec, output = {"size": (32, 32)}, {"activation": activation}
    return Manifest(format=2, task="classify", input=spec, output=output)


def test_a_second_load_takes_nothing_more_out_of_a_graph():
    model = linear(ending("Sigmoid", target="s"), ending("Sigmoid", "s"))
    once = normalize(model, manifest("sigmoid")).SerializeToString()
    again = normalize(onnx.load_from_string(once), manifest("sigmoid"))
    assert again.SerializeToString() == once
    assert [each.op_type for each in again.graph.node].count("Sigmoid") == 1


def test_a_manifest_that_contradicts_its_graph_is_refused():
    with pytest.raises(ModelError, match="its activation is sigmoid, not softmax"):
        normalize(linear(ending("Sigmoid")), manifest("softmax"))
