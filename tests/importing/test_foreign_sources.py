"""What people have from other tools: each is read rightly, or refused with its cause."""

import re
import shlex

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from foveate.cli import main
from foveate.errors import ModelError, SetupError
from foveate.launch.pulling import prepare_models
from foveate.repository.graph import files, quantized
from foveate.repository.store import Store
from foveate.settings import Settings
from tests.support import exports
from tests.support.exports import PETS, ending, linear
from tests.support.models import node


@pytest.fixture
def refusal(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def refusal(*words):
        assert main(["add", "--models", "models", *words]) == 2
        return capsys.readouterr().err

    return refusal


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("pets.mar", "a TorchServe archive"),
        ("pointer.onnx", "git lfs pull"),
        ("s3://bucket/pets.onnx", "s3://bucket/pets.onnx is a URL"),
        ("https://example.test/pets.onnx?a=1", "reads only local files"),
        ("https://huggingface.co/timm/resnet18", "as hf:timm/resnet18"),
        ("pets.mar --labels s3://bucket/pets.txt", "s3://bucket/pets.txt is a URL"),
        ("pets.mar --models s3://bucket/models", "s3://bucket/models is a URL"),
    ],
)
def test_the_cause_is_named(refusal, tmp_path, words, cause):
    (tmp_path / "pets.mar").write_bytes(b"PK")
    (tmp_path / "pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\nsize 5\n")
    assert cause in refusal(*words.split())
    assert not (tmp_path / "s3:").exists()


@pytest.mark.parametrize("given", ["triton", "triton/pets"])
def test_the_hint_for_a_triton_repository_works(refusal, tmp_path, given):
    for version in ("2", "10"):
        (tmp_path / "triton/pets" / version).mkdir(parents=True)
        onnx.save(linear(), tmp_path / "triton/pets" / version / "model.onnx")
    (tmp_path / "triton/pets/config.pbtxt").write_text('backend: "onnxruntime"')
    with pytest.raises(SetupError, match="laid out for Triton") as serving:
        prepare_models(Settings(models=given))
    (hint,) = {
        re.search("`foveate (.*)`", str(each))[1] for each in (serving.value, refusal(given))
    }
    assert hint == "add triton/pets/10/model.onnx --name pets"
    assert main([*shlex.split(hint), "--models", "models", "--task=embed", "--assume=unit"]) == 0


def test_a_triton_repository_of_engines_is_named(refusal, tmp_path):
    (tmp_path / "triton/pets/1").mkdir(parents=True)
    (tmp_path / "triton/pets/config.pbtxt").write_text('backend: "tensorrt"')
    assert "that each model was made from" in refusal("triton")


@pytest.mark.parametrize(
    ("version", "mean", "filter"),
    [
        ("8.0.50", 0.485, "bilinear-opencv"),
        ("8.0.200", 0, "bilinear-opencv"),
        ("8.1.0", 0, "bilinear"),
    ],
)
def test_ultralytics_prepares_pictures_by_its_version(tmp_path, version, mean, filter):
    model = linear(ending("Softmax"), metadata=exports.ULTRALYTICS | {"version": version})
    assert exports.add(tmp_path, "yolo", model, assume=False) == 0
    spec = Store(tmp_path).open("yolo").manifest.input
    assert (spec.mean[0], spec.filter) == (mean, filter)


def test_an_ultralytics_release_whose_levels_are_unknown_asks(tmp_path, capsys):
    model = linear(ending("Softmax"), metadata=exports.ULTRALYTICS | {"version": "8.0.55"})
    assert exports.add(tmp_path, "yolo", model, assume=False) == 2
    assert "Which levels" in capsys.readouterr().err


def with_opset_21(before, constants):
    model = linear(before=before, constants=constants)
    model.opset_import[0].version, model.ir_version = 21, 10
    return model


def test_output_dtype_keeps_negative_values_on_the_way_to_a_gpu():
    before = [
        node("QuantizeLinear", ["input", "step"], ["bytes"], output_dtype=TensorProto.INT8),
        node("DequantizeLinear", ["bytes", "step"], ["x"]),
    ]
    model = with_opset_21(before, {"step": np.float32(0.01)})
    quantized.to_float(model)
    planes = np.ones((1, 3, 32, 32), "f") * np.float32([[[-1]], [[0.5]], [[2]]])
    (got,) = files.run(files.open_session(model), planes)
    assert got[0] == pytest.approx(exports.logits(np.array([-1, 0.5, 1.27])), abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "scale", "fields", "words"),
    [
        (TensorProto.INT4, np.float32(0.1), {}, "4-bit quantization"),
        (TensorProto.INT8, np.ones((3, 2), "f"), {"block_size": 2}, "block quantization"),
    ],
)
def test_block_and_4_bit_quantization_are_named(tmp_path, capsys, kind, scale, fields, words):
    before = [
        ending("Identity", "input", "x"),
        node("DequantizeLinear", ["q", "s"], ["w"], **fields),
    ]
    model = with_opset_21(before, {"s": scale})
    model.graph.initializer[0].CopyFrom(helper.make_tensor("q", kind, [3, 4], range(-6, 6)))
    assert exports.add(tmp_path, "small", model, labels=PETS) == 0
    assert re.search(f"{words}.* unsupported on a GPU", capsys.readouterr().out)
    with pytest.raises(ModelError, match=f"{words}.* unsupported"):
        quantized.to_float(files.read(Store(tmp_path).open("small").graph))
