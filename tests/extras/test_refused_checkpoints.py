"""Checkpoints that would run code, or that can't be served rightly."""

import json

import pytest

from foveate.repository.labels import write_labels
from foveate.repository.store import Store
from tests.support.checkpoints import PICTURE, add, tiny_net, tiny_timm, tiny_vit
from tests.support.exports import PETS

torch = pytest.importorskip("torch", reason="needs the export extra")
timm = pytest.importorskip("timm")

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture
def refusal(tmp_path, capsys):
    def refusal(*arguments):
        assert add(tmp_path / "models", *arguments) == 2
        assert Store(tmp_path / "models").names() == []
        return capsys.readouterr().err

    return refusal


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_fastais_numbered_layers_are_named(tmp_path, refusal):
    from torchvision import models

    body = torch.nn.Sequential(*list(models.resnet18().children())[:-2])
    weights = torch.nn.Sequential(body, torch.nn.Linear(1024, 2)).state_dict()
    torch.save({"model": weights, "opt": {}}, tmp_path / "learner.pth")
    said = refusal(tmp_path / "learner.pth", "--arch", "torchvision:resnet18")
    assert "numbered, not named" in said and "export the model to ONNX" in said


def test_a_pickle_runs_no_code(tmp_path, refusal):
    torch.save({"weight": Trap(tmp_path / "ran")}, tmp_path / "model.pt")
    assert "state_dict()" in refusal(tmp_path / "model.pt", "--arch", "test_resnet")
    assert not (tmp_path / "ran").exists()


def test_a_file_that_holds_code_is_not_loaded_unless_it_is_trusted(tmp_path, refusal):
    torch.jit.script(tiny_net()).save(tmp_path / "script.pt")
    program = torch.export.export(tiny_net(), (torch.zeros(1, 3, 32, 32),))
    torch.export.save(program, tmp_path / "program.pt2")
    (tmp_path / "renamed.pth").write_bytes((tmp_path / "program.pt2").read_bytes())
    for name in ("script.pt", "program.pt2", "renamed.pth"):
        for flags in ([], ["--arch", "test_resnet"]):
            assert "holds code" in refusal(tmp_path / name, *flags)


@pytest.mark.filterwarnings("ignore:Exporting a model while it is in training mode")
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_model_in_training_mode_is_refused(tmp_path, refusal):
    model, planes = tiny_net().train(), torch.rand(2, 3, 32, 32)
    torch.export.save(torch.export.export(model, (planes,)), tmp_path / "model.pt2")
    torch.jit.trace(model, planes, check_trace=False).save(tmp_path / "model.pt")
    model.append(torch.nn.Dropout())  # this exporter writes a BatchNorm as if after eval()
    torch.onnx.export(model, (planes,), tmp_path / "model.onnx", verbose=False)
    for name in ("model.pt2", "model.pt", "model.onnx"):
        flags = ["--trust-code", "--task", "embed", "--assume", "unit", "--size", "32"]
        assert "Call eval()" in refusal(tmp_path / name, *flags)


def test_bare_weights_say_nothing_of_their_pictures(tmp_path, refusal):
    torch.save(tiny_timm()[0].state_dict(), tmp_path / "model.pt")
    message = refusal(tmp_path / "model.pt", "--arch", "test_resnet")
    for words in ("What size", "Which levels", "How is a picture fitted", "--activation softmax"):
        assert words in message


def test_examples_do_not_settle_a_size_that_they_did_not_try(tmp_path, refusal):
    torch.save({"net": tiny_timm()[0].state_dict(), "epoch": 3}, tmp_path / "model.pt")
    write_labels(tmp_path / "pets.txt", PETS)
    (tmp_path / "examples/cat").mkdir(parents=True)
    PICTURE.save(tmp_path / "examples/cat/1.png")
    flags = ["--labels", tmp_path / "pets.txt", "--examples", tmp_path / "examples"]
    message = refusal(tmp_path / "model.pt", "--arch", "test_resnet", *flags)
    assert "What size" in message and "Which levels" not in message


def test_a_change_that_leaves_no_trace_in_the_weights_is_not_overlooked(tmp_path, refusal):
    model = tiny_timm()[0]
    model.maxpool = torch.nn.Identity()
    torch.save(model, tmp_path / "model.pt")
    assert "other outputs" in refusal(tmp_path / "model.pt", "--arch=test_resnet", "--trust-code")
    assert "transform_input" in refusal(
        tmp_path / "model.pt", "--arch=inception_v3", "--trust-code"
    )


def test_a_head_that_the_weights_do_not_describe_is_refused(tmp_path, refusal):
    model = tiny_timm()[0]
    parts = torch.nn.ModuleDict({"backbone": model, "head": torch.nn.Linear(4, 4)})
    torch.save(parts.state_dict(), tmp_path / "model.pt")
    assert "no place for head.weight" in refusal(tmp_path / "model.pt", "--arch", "test_resnet")
    model.fc = torch.nn.Sequential(model.fc, torch.nn.GELU(), torch.nn.Linear(4, 4))
    torch.save(model.state_dict(), tmp_path / "model.pt")
    assert "export the model to ONNX" in refusal(tmp_path / "model.pt", "--arch", "test_resnet")


def test_weights_of_another_architecture_are_refused(tmp_path, refusal):
    torch.save(tiny_timm()[0].state_dict(), tmp_path / "model.pt")
    assert "does not fit --arch" in refusal(tmp_path / "model.pt", "--arch", "test_vit")


@pytest.mark.filterwarnings("ignore:Initializing zero-element")  # `add` ignores it too
def test_the_head_is_sized_by_the_weights_whatever_the_architecture_usually_has(tmp_path):
    from torchvision import models

    from foveate.importing.sources.choices import Choices
    from foveate.importing.sources.findings import Findings
    from foveate.importing.sources.state_dicts import load_weights

    def loaded(model, arch, **choices):
        torch.save(model.state_dict(), tmp_path / "model.pt")
        return load_weights(tmp_path / "model.pt", Findings(Choices(arch=arch, **choices))).module

    backbone = "vit_small_patch16_224.dino"
    for classes in (0, 4):
        model = timm.create_model(backbone, num_classes=classes)
        assert loaded(model, backbone).num_classes == classes
    (headless := models.shufflenet_v2_x0_5()).fc = torch.nn.Identity()
    module = loaded(headless, "torchvision:shufflenet_v2_x0_5", task="embed")
    assert module.eval()(torch.zeros(1, 3, 32, 32)).shape == (1, 1024)


def test_a_folder_needs_its_processor_and_all_its_weights(tmp_path, refusal):
    tiny_vit(tmp_path)
    assert "Which levels" in refusal(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    assert "it lacks" in refusal(tmp_path)


def test_a_model_that_does_not_run_at_its_size_is_refused_before_the_export(tmp_path, refusal):
    tiny_vit(tmp_path, num_channels=1)
    said = refusal(tmp_path, "--size", "48", "--assume", "unit")
    assert "does not run on a picture of 1x48x48. Pass --size" in said


def test_an_export_that_differs_from_pytorch_is_not_kept(tmp_path, refusal):
    from foveate.importing.sources import pytorch

    def shifted_when_exported(module, planes):
        return planes.mean((2, 3)) + (0.1 if torch.compiler.is_exporting() else 0)

    network = pytorch.Network(torch.nn.Identity(), shifted_when_exported)
    (tmp_path / "config.json").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foveate.importing.sources.saved.load_saved", lambda *_: network)
        assert "from PyTorch's" in refusal(tmp_path, "--task", "embed", "--size", "8")
