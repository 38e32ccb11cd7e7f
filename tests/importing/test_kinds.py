"""Grey, padded, many-headed and other graphs: added, served, and compared with the bare graph."""

import io
import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image, ImageOps

from foveate.cli import main
from foveate.repository.labels import write_labels
from tests.support import exports, kinds
from tests.support.exports import PETS, sigmoid, softmax
from tests.support.kinds import SIDE, convolutional
from tests.support.models import node
from tests.support.pictures import encoded
from tests.support.server import Server, problem

PICTURE = kinds.scene((96, 50))
UPLOAD = encoded(PICTURE, "PNG")
SQUARE = (SIDE, SIDE)
STRETCHED = np.asarray(PICTURE.resize(SQUARE, Image.BILINEAR))
UNIT = STRETCHED.transpose(2, 0, 1) / 255
GREY = np.asarray(PICTURE.convert("L").resize(SQUARE, Image.BILINEAR)) / 255
SOFTMAX = node("Softmax", ["logits"], ["scores"])
TO_PLANES = node("Transpose", ["input"], ["x"], perm=[0, 3, 1, 2])


def padded(colour, filter=Image.BILINEAR):
    return np.asarray(ImageOps.pad(PICTURE, SQUARE, filter, color=colour))


def rescaling_behind(op, *constants):
    """As Keras's Resizing or CenterCrop layer and then its Rescaling give."""
    named = {f"c{index}": np.array(each) for index, each in enumerate(constants)}
    before = [
        node("Transpose", ["input"], ["planes"], perm=[0, 3, 1, 2]),
        node(op, ["planes", *[""] * 2 * (op == "Resize"), *named], ["smaller"]),
        node("Mul", ["smaller", "step"], ["x"]),
    ]
    constants = named | {"step": np.float32(1 / 255)}
    return convolutional(SOFTMAX, before=before, shape=["N", 48, 48, 3], constants=constants)


def zip_mapped(**classes):
    model = convolutional(SOFTMAX)
    pairs = helper.make_map_type_proto(
        TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    model.graph.node.append(node("ArgMax", ["scores"], ["best"], axis=1))
    model.graph.node.append(node("ZipMap", ["scores"], ["by_name"], domain="ai.onnx.ml", **classes))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("best", TensorProto.INT64, ["N", 1])
    )
    model.graph.output.append(
        helper.make_value_info("by_name", helper.make_sequence_type_proto(pairs))
    )
    return model


LARGER = np.asarray(PICTURE.resize((48, 48), Image.BILINEAR))
CROPPED = np.asarray(PICTURE.resize((61, SIDE), Image.BILINEAR))[:, 14 : 14 + SIDE]
# Each graph, its flags, and what it must be given. None needs --assume.
CASES = {
    "grey": (convolutional(SOFTMAX, planes=1), "--white 1 --fit stretch", GREY[None]),
    "grey-last": (
        convolutional(SOFTMAX, planes=1, before=[TO_PLANES], shape=[1, SIDE, SIDE, 1]),
        "--mean 0.5 --std 0.25 --fit stretch",
        (GREY[..., None] - 0.5) / 0.25,
    ),
    "grey-bare": (
        convolutional(
            SOFTMAX,
            planes=1,
            before=[node("Unsqueeze", ["input", "one"], ["x"])],
            shape=["N", SIDE, SIDE],
            constants={"one": np.array([1])},
        ),
        "--white 1 --fit stretch",
        GREY,
    ),
    "crop": (convolutional(SOFTMAX), "--white 1 --fit crop", CROPPED.transpose(2, 0, 1) / 255),
    "pad": (convolutional(SOFTMAX), "--white 1 --fit pad", padded(0).transpose(2, 0, 1) / 255),
    "pad-bgr": (
        convolutional(SOFTMAX, before=[TO_PLANES], shape=["N", SIDE, SIDE, 3], gain=1 / 255),
        "--white 255 --channels bgr --fit pad --pad-colour 250,20,90 --filter lanczos",
        padded((250, 20, 90), Image.LANCZOS)[..., ::-1],
    ),
    "behind-resize": (rescaling_behind("Resize", [1, 3, SIDE, SIDE]), "--fit stretch", LARGER),
    "behind-slice": (rescaling_behind("Slice", [8, 8], [40, 40], [2, 3]), "--fit stretch", LARGER),
}
EXPORTED = convolutional(shape=["batch", "channels", "height", "width"])
TAGGER = convolutional(node("Sigmoid", ["logits"], ["scores"]))
TAGS = kinds.run(TAGGER, UNIT)["scores"]
THRESHOLDS = TAGS + np.array([0.02, -0.02, 0.02, -0.02])


def export_folder(folder):
    """As Hugging Face's exporters write it."""
    (folder / "onnx").mkdir(parents=True)
    onnx.save(EXPORTED, folder / "onnx/model.onnx")
    config = {"architectures": ["ViTForImageClassification"], "id2label": dict(enumerate(PETS))}
    processor = {"feature_extractor_type": "ViTFeatureExtractor", "size": SIDE, "resample": 2}
    processor |= {"do_normalize": True, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder, files = tmp_path_factory.mktemp("models"), tmp_path_factory.mktemp("files")

    def add(name, model, flags, labels=None):
        assert exports.add(folder, name, model, flags, labels, assume=False) == 0, name

    for name, (model, flags, _) in CASES.items():
        add(name, model, flags, PETS)
    plain = "--white 1 --fit stretch"
    add("zipmap", zip_mapped(classlabels_strings=PETS), plain)
    add("numbered", zip_mapped(classlabels_int64s=[2, 0, 3, 1]), plain, PETS)
    rows = [f"{90 - at},{pet},0,{THRESHOLDS[at]}" for at, pet in enumerate(PETS)]
    (files / "tags.csv").write_text("\n".join(["tag_id,name,category,threshold", *rows]))
    add("tagger", TAGGER, f"{plain} --labels {files}/tags.csv")
    write_labels(files / "safety.txt", ["safe", "unsafe"])
    heads = f"--head unsafe={files}/safety.txt --head features=embed --head pet={files}/tags.csv"
    add("heads", kinds.HEADS, f"{plain} {heads} --activation unsafe=sigmoid")
    for halvings in (3, 4):
        add(f"unet{halvings}", kinds.unet(halvings), "--white 255 --output-range 0,255")
    add("normalized-style", kinds.unet(), "--assume imagenet")
    export = export_folder(files / "export")
    for source in (export, export / "onnx/model.onnx"):
        assert main(["add", str(source), "--models", str(folder)]) == 0
    with Server(models=folder, batch_sizes=2, max_side=320) as server:
        yield server.wait_until_ready(800)


@pytest.fixture
def assert_scores(on_gpu):
    def assert_scores(predictions, expected, labels=PETS):
        scores = {each["label"]: each["score"] for each in predictions}
        expected = dict(zip(labels, expected, strict=True))
        assert scores == pytest.approx(expected, abs=0.01 if on_gpu else 0.001)

    return assert_scores


@pytest.mark.timeout(900)  # the first of them waits for every engine
@pytest.mark.parametrize("name", CASES)
def test_the_graph_gets_what_pillow_would_give_it(served, assert_scores, name):
    model, _, tensor = CASES[name]
    reply = served.classify(UPLOAD, model=name).json()
    assert_scores(reply["predictions"], kinds.run(model, tensor)["scores"])


@pytest.mark.parametrize("name", ["export", "model"])
def test_the_config_files_beside_an_export_say_all(served, assert_scores, name):
    expected = softmax(kinds.run(EXPORTED, UNIT * 2 - 1)["logits"])
    assert_scores(served.classify(UPLOAD, model=name).json()["predictions"], expected)


def test_a_zipmap_gives_the_names(served, assert_scores):
    expected = kinds.run(convolutional(SOFTMAX), UNIT)["scores"]
    assert_scores(served.classify(UPLOAD, model="zipmap").json()["predictions"], expected)
    predictions = served.classify(UPLOAD, model="numbered").json()["predictions"]
    assert_scores(predictions, expected, ["fox", "cat", "owl", "dog"])


def test_a_tables_thresholds_are_stored(served):
    reply = served.classify(UPLOAD, model="tagger", threshold="model").json()
    assert {each["label"] for each in reply["predictions"]} == {"dog", "owl"}


def test_each_head_has_its_own_task_and_activation(served, assert_scores):
    theirs, query = kinds.run(kinds.HEADS, UNIT), {"model": "heads"}
    reply = served.http.post("/analyze", content=UPLOAD, params=query).json()
    unsafe, features, pet = reply["results"]
    assert_scores(unsafe["predictions"], sigmoid(theirs["unsafe"] * [-1, 1]), ["safe", "unsafe"])
    assert_scores(pet["predictions"], theirs["pet"])
    assert features["embedding"] == pytest.approx(theirs["features"], abs=0.005)
    vector = served.http.post("/embed", content=UPLOAD, params=query).json()["embedding"]
    assert vector == pytest.approx(theirs["features"], abs=0.005)
    assert_scores(
        served.classify(UPLOAD, output="pet", **query).json()["predictions"], theirs["pet"]
    )
    assert problem(served.classify(UPLOAD, **query)) == (422, "bad_parameter")


@pytest.mark.parametrize("size", [(96, 64), (125, 93), (3, 2)])
@pytest.mark.parametrize("name", ["unet3", "unet4", "normalized-style"])
def test_a_unet_paints_any_size(served, name, size):
    picture, query = kinds.scene(size), {"model": name, "format": "png"}
    reply = served.http.post("/stylize", content=encoded(picture, "PNG"), params=query)
    assert reply.status_code == 200, reply.text
    painted = np.asarray(Image.open(io.BytesIO(reply.content)), float)
    np.testing.assert_allclose(painted, np.asarray(picture), atol=1)
