"""`foveate quantize` stores an INT8 version only if it answers as the original does."""

import re
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image

from foveate.importing import quantizing
from foveate.repository.graph import editing, files, quantized
from foveate.repository.graph.normalize import normalize
from foveate.repository.manifest import Manifest
from foveate.repository.store import Store
from tests.support import models
from tests.support.models import node

INPUT = {"size": (32, 32)}
COLOURS = ["red", "green", "blue"]
CLASSIFIER = Manifest(format=1, task="classify", input=INPUT)
EMBEDDER = Manifest(format=2, task="embed", input=INPUT, output={"size": 3})
HEADS = Manifest(
    format=3,
    task="classify",
    input=INPUT,
    heads={
        "output": {"task": "classify", "labels": COLOURS, "activation": "softmax"},
        "means": {"task": "embed", "size": 4},
    },
)


def network(outlier=1, classes=3):
    """Tells the strongest colour. A large `outlier` is an idle channel that takes all 8 bits."""
    mix = np.vstack([np.eye(3), [outlier] * 3])
    noise = np.random.default_rng(0).normal(0, 0.01, (4, 3, 3, 3))
    constants = {
        "kernel": mix[:, :, None, None] / 9 + noise,
        "ones": np.ones(4),
        "zeros": np.zeros(4),
        "pointwise": np.eye(4)[:, :, None, None],
        "dense": (np.eye(4, 3) * 4 - np.array([[1], [1], [1], [0]]) * 2)[:, :classes],
    }
    nodes = [
        node("Conv", ["input", "kernel"], ["a"]),
        node("BatchNormalization", ["a", "ones", "zeros", "zeros", "ones"], ["b"]),
        node("Relu", ["b"], ["c"]),
        node("Conv", ["c", "pointwise"], ["d"]),
        node("Add", ["c", "d"], ["e"]),
        node("GlobalAveragePool", ["e"], ["f"]),
        node("Flatten", ["f"], ["means"]),
        node("MatMul", ["means", "dense"], ["output"]),
    ]
    constants = {name: values.astype("f") for name, values in constants.items()}
    return models.graph(nodes, {"input": ["N", 3, 32, 32]}, {"output": ["N", classes]}, constants)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    for number in range(30):
        pixels = random.integers(0, 80, (40, 48, 3), np.uint8)
        pixels[..., number % 3] += 120
        Image.fromarray(pixels).save(folder / f"{number}.png")
    return folder


@pytest.fixture
def quantize(run, tmp_path, examples):
    def quantize(graph, manifest, labels=COLOURS, pictures=examples):
        models.store(tmp_path / "models/net", graph, manifest, labels)
        return *run("quantize", "net", "--examples", pictures), Store(tmp_path / "models")

    return quantize


def test_the_copy_is_a_new_version_that_serves_in_int8(quantize, run, start, examples):
    status, output, store = quantize(network(), CLASSIFIER)
    assert status == 0 and "Calibrating on 10" in output and "agrees on 20 of 20" in output
    assert (store.versions("net"), store.in_use("net")) == (["1", "2"], ["1"])
    assert "int8" in run("list")[1].splitlines()[2]
    assert run("use", "net", "2", "1")[0] == 0
    assert "INT8 already" in run("quantize", "net", "--examples", examples)[1]
    server = start(models=store.folder, device="cpu")
    assert server.models()["net"]["precision"] == "int8"
    picture = (examples / "1.png").read_bytes()
    old, new = (server.classify(picture, version=v).json()["predictions"][0] for v in "12")
    assert old["label"] == new["label"] == "green"
    assert 0 < abs(old["score"] - new["score"]) < 0.02


def test_no_two_products_can_saturate_16_bits(quantize):
    graph = onnx.load(quantize(network(), CLASSIFIER)[2].open("net", "2").graph).graph
    producers = editing.producers(graph)
    layers = [each for each in graph.node if each.op_type in ("Conv", "MatMul")]
    weights = [editing.constant_value(graph, producers[each.input[1]].input[0]) for each in layers]
    assert [each.dtype for each in weights] == [np.int8] * 3
    assert all(2 * 255 * int(np.abs(each).max()) < 2**15 for each in weights)
    assert "BatchNormalization" not in {each.op_type for each in graph.node}


def test_the_form_that_a_gpu_gets_has_no_integers_and_the_same_answers(quantize):
    stored = quantize(network(), CLASSIFIER)[2].open("net", "2")
    whole, floats = (normalize(files.read(stored.graph), stored.manifest) for _ in range(2))
    quantized.to_float(floats)
    assert not any("Quantize" in each.op_type.title() for each in floats.graph.node)
    assert not any("Dequantize" in each.op_type for each in floats.graph.node)
    tensor = np.random.default_rng(0).random((2, 3, 32, 32), np.float32)
    expected, got = (files.run(files.open_session(each), tensor)[0] for each in (whole, floats))
    assert got == pytest.approx(expected, abs=0.05)


def test_an_embedder_is_judged_by_its_cosine(quantize):
    status, output, _ = quantize(network(), EMBEDDER)
    assert status == 0 and float(re.search(r"cosine is (\S+)", output)[1]) > 0.99


def test_each_head_is_judged(quantize):
    graph = network()
    graph.graph.node.append(node("Concat", ["output", "means"], ["both"], axis=1))
    graph.graph.output[0].name = "both"
    editing.set_shape(graph.graph.output[0], ["N", 7])
    status, output, store = quantize(graph, HEADS)
    assert status == 0, output
    assert re.search("output: .* the best label.*\n  means: .* the cosine", output)
    assert store.tasks_of("net", "2") == ["classify", "embed"]


@pytest.mark.parametrize("manifest", [CLASSIFIER, EMBEDDER])
def test_a_copy_that_answers_otherwise_is_not_stored(quantize, manifest):
    status, output, store = quantize(network(outlier=600), manifest)
    assert status == 2 and "nothing was stored" in output
    assert store.versions("net") == ["1"]


def test_a_lone_label_is_judged_by_its_side_of_a_half(quantize):
    lone = Manifest(format=2, task="classify", input=INPUT, output={"activation": "sigmoid"})
    status, output, _ = quantize(network(outlier=600, classes=1), lone, ["red"])
    assert status == 2 and "in the labels that pass their thresholds" in output


def with_faint_output(activation):
    """Its first output is always high. The second follows red, on a channel that 8 bits lose."""
    constants = {
        "kernel": np.array([[600] * 3, [1, -0.5, -0.5]])[:, :, None, None],
        "dense": np.array([[0.01, 0], [0, 8]]),
        "bias": np.array([5, -1]),
    }
    nodes = [
        node("Conv", ["input", "kernel"], ["a"]),
        node("GlobalAveragePool", ["a"], ["b"]),
        node("Flatten", ["b"], ["means"]),
        node("Gemm", ["means", "dense", "bias"], ["output"]),
    ]
    constants = {name: values.astype("f") for name, values in constants.items()}
    graph = models.graph(nodes, {"input": ["N", 3, 32, 32]}, {"output": ["N", 2]}, constants)
    output = {"activation": activation}
    return graph, Manifest(format=2, task="classify", input=INPUT, output=output)


@pytest.mark.parametrize("activation", ["none", "sigmoid"])
def test_every_number_and_tag_counts_though_the_best_label_stays(quantize, activation):
    status, output, store = quantize(*with_faint_output(activation), ["steady", "red"])
    assert status == 2 and "nothing was stored" in output
    assert store.versions("net") == ["1"]


@pytest.mark.parametrize("classes", [1, 3])
def test_a_regressor_that_keeps_its_numbers_is_stored(quantize, classes):
    plain = Manifest(format=2, task="classify", input=INPUT, output={"activation": "none"})
    status, output, _ = quantize(network(classes=classes), plain, COLOURS[:classes])
    assert status == 0 and "20 of 20" in output


def test_a_model_that_is_replaced_meanwhile_gets_no_copy(quantize, tmp_path, monkeypatch):
    def replacing(*arguments):
        found = compare(*arguments)
        shutil.rmtree(tmp_path / "models/net")
        models.store(tmp_path / "models/net", network(), CLASSIFIER, ["a", "b", "c"])
        return found

    compare = quantizing.compare
    monkeypatch.setattr(quantizing, "compare", replacing)
    status, output, store = quantize(network(), CLASSIFIER)
    assert status == 2 and "was replaced or removed meanwhile" in output
    assert store.versions("net") == ["1"]


def test_a_style_is_refused(quantize):
    status, output, _ = quantize(models.style_net(), models.style_manifest())
    assert status == 2 and "is a style" in output


def test_copies_and_broken_files_do_not_count_as_examples(quantize, examples, tmp_path):
    (few := tmp_path / "few").mkdir()
    for number in range(30):
        shutil.copy(examples / f"{number % 5}.png", few / f"{number}.png")
    (few / "notes.jpg").write_text("no picture")
    status, output, _ = quantize(network(), CLASSIFIER, pictures=few)
    assert status == 2 and "has 5 different pictures" in output and "notes.jpg" in output
