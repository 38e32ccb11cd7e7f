"""`add --examples` finds what labelled pictures can show, and asks for the rest."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from PIL import Image

from foveate.repository.labels import write_labels
from foveate.repository.store import Store
from tests.support import exports
from tests.support.exports import PETS
from tests.support.models import graph, node
from tests.support.pictures import DATA, needs_data

REFERENCE = DATA / "reference.json"
COLOURS = np.array([[200, 90, 30], [30, 90, 200], [150, 110, 80], [60, 160, 60]])
CAFFE = COLOURS[:, ::-1] - [103.939, 116.779, 123.68]


def nearest_colour(centres, outputs=("z",)):
    """Its logits fall with the distance from the input's mean colour to each class's."""
    scale = 20 / centres.var(axis=0).sum()
    nodes = [
        node("GlobalAveragePool", ["input"], ["p"]),
        node("Flatten", ["p"], ["f"]),
        node("Gemm", ["f", "w", "b"], ["z"]),
        node("Neg", ["z"], ["wrong"]),
    ]
    constants = {"w": centres.T * scale, "b": -(centres**2).sum(axis=1) * scale / 2}
    constants = {name: values.astype("f") for name, values in constants.items()}
    return graph(nodes, {"input": ["N", 3, 16, 16]}, dict.fromkeys(outputs, ("N", 4)), constants)


@pytest.fixture
def examples(tmp_path):
    """Each picture has its class's colour on average, and the next class's in the middle."""
    random = np.random.default_rng(0)
    for at, pet in enumerate(PETS):
        (tmp_path / "examples" / pet).mkdir(parents=True)
        for index in range(4):
            middle = (COLOURS[at] + COLOURS[at - 1]) / 2
            pixels = np.zeros((20, 100, 3)) + COLOURS[at] + (COLOURS[at] - middle) / 4
            pixels[:, 40:60] = middle
            pixels += random.normal(0, 3, 3)
            Image.fromarray(np.uint8(pixels)).save(tmp_path / f"examples/{pet}/{index}.png")
    return tmp_path / "examples"


@pytest.fixture
def add(tmp_path, examples):
    def add(model, flags="", labels=PETS, activation="softmax"):
        (folder := tmp_path / "models").mkdir(exist_ok=True)
        flags = f"--activation {activation} {flags}" if activation else flags
        code = exports.add(folder, "own", model, f"--examples {examples} {flags}", labels, False)
        assert bool(Store(folder).names()) == (code == 0)
        return None if code else Store(folder).open("own").manifest

    return add


def test_it_finds_the_levels_their_order_and_the_fit(add, examples, capsys):
    (examples / "cat/broken.png").write_text("?")
    manifest = add(nearest_colour(CAFFE))
    spec, (out, err) = manifest.input, capsys.readouterr()
    assert (spec.channels, spec.white, spec.mean[0], spec.resize) == ("bgr", 255, 103.939, (16, 16))
    assert manifest.output == {"activation": "softmax"}
    assert out.partition("log loss       right\n")[2].split()[:4] == [
        "caffe,",
        "bgr",
        "--fit",
        "stretch",
    ]
    assert out.count("16 of 16") >= 1 and "inception, rgb" in out
    assert "broken.png" in err


def test_it_leaves_what_is_known(add):
    spec = add(nearest_colour(COLOURS[:, ::-1] * 1.0), "--white 255 --fit stretch").input
    assert (spec.channels, spec.white, spec.mean) == ("bgr", 255, (0, 0, 0))


def test_it_says_when_the_runner_up_is_as_good(add, examples, capsys):
    for at, pet in enumerate(PETS):
        for file in (examples / pet).iterdir():
            Image.new("RGB", (30, 20), tuple(COLOURS[at])).save(file)
    assert add(nearest_colour(CAFFE))
    assert "is as good" in capsys.readouterr().out


def answering(folder, logits):
    """A model that gives these logits for the 16 examples, whose grey says which each one is."""
    for at, file in enumerate(sorted(folder.glob("*/*.png"))):
        Image.new("RGB", (16, 16), (at,) * 3).save(file)
    nodes = [
        node("ReduceMean", ["input"], ["mean"], axes=[1, 2, 3], keepdims=0),
        node("Round", ["mean"], ["grey"]),
        node("Cast", ["grey"], ["at"], to=TensorProto.INT64),
        node("Gather", ["table", "at"], ["z"]),
    ]
    width = logits.shape[1]
    table = {"table": np.float32([*logits, *np.random.default_rng(0).normal(size=(240, width))])}
    return graph(nodes, {"input": ["N", 3, 16, 16]}, {"z": ["N", width]}, table)


TRUE = np.eye(4).repeat(4, axis=0)


@pytest.mark.parametrize("logits", [6 * TRUE, 10 * TRUE - 5], ids=["classifier", "tagger"])
def test_examples_of_one_class_each_leave_the_activation_open(add, examples, capsys, logits):
    known = "--white 255 --channels rgb --fit stretch"
    assert not add(answering(examples, logits), known, activation=None)
    out, err = capsys.readouterr()
    assert "16 of 16" in out and err.count("  - ") == 1 and "What turns the output" in err


def test_logits_that_would_tag_half_of_many_classes_show_softmax(add, examples):
    others = np.random.default_rng(0).normal(size=(16, 96))
    model = answering(examples, np.hstack([9 * TRUE, others]))
    labels = [*PETS, *(f"other-{number}" for number in range(96))]
    manifest = add(model, "--white 255 --channels rgb --fit stretch", labels, activation=None)
    assert manifest.output == {"activation": "softmax"}


def test_one_logit_shows_sigmoid(add, examples):
    model = answering(examples, 6 * TRUE[:, 1:2] - 3)
    known = "--white 255 --channels rgb --fit stretch"
    assert add(model, known, PETS[:2], activation=None).output == {"activation": "sigmoid"}


@pytest.fixture
def strongest_colour(examples):
    """Any levels label these examples rightly, and larger levels give surer scores."""
    for at, pet in enumerate(PETS[:3]):
        for number, file in enumerate((examples / pet).iterdir()):
            Image.new("RGB", (16, 16), tuple(40 + (150 + 9 * number) * (np.arange(3) == at))).save(
                file
            )
    shutil.rmtree(examples / PETS[3])
    return nearest_colour(np.eye(4, 3))


def test_easy_examples_do_not_get_the_largest_levels(add, strongest_colour, capsys):
    assert not add(strongest_colour)
    err = capsys.readouterr().err
    assert "can't tell these apart" in err and "caffe, rgb; unit, rgb" in err and "bgr" not in err
    assert err.rstrip().endswith("--assume imagenet --channels rgb")
    spec = add(strongest_colour, "--assume unit").input
    assert (spec.white, spec.mean, spec.channels) == (1, (0, 0, 0), "rgb")


@needs_data
@pytest.mark.timeout(900)
def test_a_real_resnets_levels_are_found_from_40_photos(tmp_path, resnet_folder):
    stored, truths = Store(resnet_folder).open("resnet50"), json.loads(REFERENCE.read_text())
    rows = [f"{DATA / 'photos' / name},{truths[name]['truth']}" for name in sorted(truths)[::5]]
    (tmp_path / "truth.csv").write_text("\n".join(rows))
    flags = f"--examples {tmp_path / 'truth.csv'} --activation softmax --resize 256"
    assert exports.add(tmp_path, "own", onnx.load(stored.graph), flags, stored.labels, False) == 0
    found, known = Store(tmp_path).open("own").manifest.input, stored.manifest.input
    assert (found.channels, found.mean, found.std) == (known.channels, known.mean, known.std)


def test_logits_that_are_served_as_they_are_can_be_measured(add, examples, capsys):
    model = answering(examples, 6 * TRUE - 9)
    assert add(model, "--white 255 --channels rgb --fit stretch --activation none")
    assert "0.007    16 of 16" in capsys.readouterr().out


def test_it_chooses_between_outputs(add, capsys):
    assert add(nearest_colour(CAFFE, outputs=("wrong", "z")))
    assert "output z: the least log loss" in capsys.readouterr().out


def test_it_measures_the_head_whose_labels_the_examples_have(add, tmp_path):
    write_labels(tmp_path / "pets.txt", PETS)
    write_labels(tmp_path / "other.txt", list("abcd"))
    heads = f"--head wrong={tmp_path}/other.txt --head z={tmp_path}/pets.txt"
    model = nearest_colour(CAFFE, outputs=("wrong", "z"))
    assert add(model, f"{heads} --activation wrong=none", None).input.channels == "bgr"


def test_it_refuses_near_chance_and_shows_why(add, capsys):
    assert not add(nearest_colour(CAFFE), "--channels bgr", PETS[2:] + PETS[:2])
    out, err = capsys.readouterr()
    assert "near chance" in err and "caffe, bgr" in out


def test_it_needs_classes_that_the_model_has(add, capsys):
    assert not add(nearest_colour(CAFFE), labels=list("abcd"))
    assert "Its labels begin: 'a'" in capsys.readouterr().err
