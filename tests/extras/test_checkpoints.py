"""Tiny checkpoints as their libraries save them: added, served, and compared with the library."""

import json
import string

import numpy as np
import pytest
from PIL import Image

from foveate.cli import main
from foveate.images.samples import sample
from foveate.repository.labels import write_labels
from foveate.repository.store import Store
from tests.support.exports import PETS
from tests.support.pictures import encoded
from tests.support.server import Server

torch = pytest.importorskip("torch", reason="needs the export extra")
timm = pytest.importorskip("timm")
transformers = pytest.importorskip("transformers")

PICTURE = Image.fromarray(sample(3).bgr)
TOWER = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = TOWER | {"image_size": 32, "patch_size": 16}


def in_order(answers):
    return [next(each["score"] for each in answers if each["label"] == pet) for pet in PETS]


def tiny_vit(folder, **more):
    config = transformers.ViTConfig(
        **VISION, initializer_range=0.2, id2label=dict(enumerate(PETS)), **more
    )
    model = transformers.ViTForImageClassification(config).eval()
    model.save_pretrained(folder)
    return model


def tagger(folder):
    tiny_vit(folder, problem_type="multi_label_classification")
    transformers.ViTImageProcessor(size=32).save_pretrained(folder)
    return [folder], in_order(transformers.pipeline("image-classification", str(folder))(PICTURE))


def class_token(folder):
    model, processor = tiny_vit(folder), transformers.ViTImageProcessor(size=32)
    processor.save_pretrained(folder)
    tokens = model.vit(**processor(PICTURE, return_tensors="pt")).last_hidden_state
    return [folder, "--task", "embed"], tokens[0, 0]


def zero_shot(folder, family):
    words = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {word: i for i, word in enumerate([*words, "<|startoftext|>", "<|endoftext|>"])}
    text = TOWER | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53}
    towers = {"text_config": text, "vision_config": VISION}
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **towers))
    model.logit_scale.fill_(2.5 if family == "siglip" else 4)
    if family == "siglip":
        model.logit_bias.fill_(-1)
    model.save_pretrained(folder)
    transformers.CLIPTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    transformers.CLIPImageProcessor(size=36, crop_size=32).save_pretrained(folder)
    pipeline = transformers.pipeline("zero-shot-image-classification", str(folder))
    answers = pipeline(PICTURE, candidate_labels=PETS, hypothesis_template="a {} at home")
    return [folder, "--labels", folder.parent / "pets.txt", "--prompt", "a {} at home"], in_order(
        answers
    )


def clip(folder):
    return zero_shot(folder, "clip")


def siglip(folder):
    return zero_shot(folder, "siglip")


def tiny_timm(**more):
    model = timm.create_model("test_resnet", num_classes=4, **more).eval()
    torch.nn.init.normal_(model.fc.weight, std=2)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model, transform(PICTURE)[None]


def timm_folder(folder):
    model, planes = tiny_timm(pretrained_cfg_overlay={"input_size": (3, 96, 48)})
    timm.models.save_for_hf(model, folder, {"label_names": PETS}, safe_serialization=True)
    return [folder], model(planes).softmax(1)[0]


def timm_by_trainer(folder):
    own = timm.models.get_pretrained_cfg("test_resnet").to_dict() | {"crop_pct": 0.7}
    config = transformers.TimmWrapperConfig(
        architecture="test_resnet", label_names=PETS, num_labels=4, pretrained_cfg=own
    )
    model = transformers.TimmWrapperForImageClassification(config)
    model.timm_model.load_state_dict(tiny_timm()[0].state_dict())
    model.save_pretrained(folder)
    return [folder], in_order(transformers.pipeline("image-classification", str(folder))(PICTURE))


def timm_features(folder):
    from safetensors.torch import save_file

    model, planes = tiny_timm()
    save_file(model.state_dict(), path := folder / "weights.safetensors")
    features = model.forward_head(model.forward_features(planes), pre_logits=True)
    return [path, "--arch", "test_resnet", "--task", "embed"], features[0]


def torchvision_checkpoint(folder):
    from torchvision import models

    model = models.squeezenet1_1(num_classes=4).eval()
    torch.nn.init.normal_(model.classifier[1].weight, std=0.3)
    weights = {f"module.{name}": tensor for name, tensor in model.state_dict().items()}
    torch.save({"epoch": 3, "state_dict": weights}, path := folder / "last.pt")
    planes = models.SqueezeNet1_1_Weights.DEFAULT.transforms()(PICTURE)[None]
    flags = ["--arch", "squeezenet1_1", "--labels", folder.parent / "pets.txt"]
    return [path, *flags], model(planes).softmax(1)[0]


MAKERS = [
    tagger,
    class_token,
    clip,
    siglip,
    timm_folder,
    timm_by_trainer,
    timm_features,
    torchvision_checkpoint,
]


def add(models, *arguments):
    return main(["add", *map(str, arguments), "--models", str(models)])


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    saved, models, expected = (
        tmp_path_factory.mktemp("saved"),
        tmp_path_factory.mktemp("models"),
        {},
    )
    write_labels(saved / "pets.txt", PETS)
    for make in MAKERS:
        torch.manual_seed(0)
        (folder := saved / make.__name__).mkdir()
        with torch.no_grad():
            arguments, expected[make] = make(folder)
        assert add(models, *arguments, "--name", make.__name__) == 0
    with Server(models=models, default_model="tagger", batch_sizes=2) as server:
        yield server.wait_until_ready(), expected


@pytest.mark.timeout(900)
@pytest.mark.parametrize("make", MAKERS)
def test_it_answers_as_its_library_does(served, make, on_gpu):
    server, expected = served
    route = server.models()[make.__name__]["task"]
    query = {"model": make.__name__}
    answer = server.http.post(f"/{route}", content=encoded(PICTURE, "PNG"), params=query).json()
    row = answer["embedding"] if route == "embed" else in_order(answer["predictions"])
    theirs = np.asarray(
        expected[make].tolist() if torch.is_tensor(expected[make]) else expected[make]
    )
    assert np.ptp(theirs) > 0.1
    np.testing.assert_allclose(row, theirs, atol=(0.03 if on_gpu else 0.005) * abs(theirs).max())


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


def test_a_pickle_runs_no_code(tmp_path, refusal):
    torch.save({"weight": Trap(tmp_path / "ran")}, tmp_path / "model.pt")
    assert "state_dict()" in refusal(tmp_path / "model.pt", "--arch", "test_resnet")
    assert not (tmp_path / "ran").exists()


def test_weights_of_another_architecture_are_refused(tmp_path, refusal):
    torch.save(tiny_timm()[0].state_dict(), tmp_path / "model.pt")
    assert "does not fit --arch" in refusal(tmp_path / "model.pt", "--arch", "test_vit")


@pytest.mark.filterwarnings("ignore:Initializing zero-element")  # `add` ignores it too
def test_the_head_is_sized_by_the_weights_whatever_the_architecture_usually_has(tmp_path):
    from torchvision import models

    from foveate.repository.sources.findings import Choices, Findings
    from foveate.repository.sources.state_dicts import load_weights

    def loaded(model, arch, **choices):
        torch.save(model.state_dict(), tmp_path / "model.pt")
        return load_weights(tmp_path / "model.pt", arch, Findings(Choices(**choices))).module

    backbone = "vit_small_patch16_224.dino"
    for classes in (0, 4):
        model = timm.create_model(backbone, num_classes=classes)
        assert loaded(model, backbone).num_classes == classes
    (headless := models.shufflenet_v2_x0_5()).fc = torch.nn.Identity()
    module = loaded(headless, "torchvision:shufflenet_v2_x0_5", task="embed")
    assert module.eval()(torch.zeros(1, 3, 32, 32)).shape == (1, 1024)


def test_a_folder_needs_its_processor_and_all_its_weights(tmp_path, refusal):
    tiny_vit(tmp_path)
    assert "--mean and --std" in refusal(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    assert "it lacks" in refusal(tmp_path)


def test_an_export_that_differs_from_pytorch_is_not_kept(tmp_path, refusal):
    from foveate.repository.sources import pytorch

    def shifted_when_exported(module, planes):
        return planes.mean((2, 3)) + (0.1 if torch.compiler.is_exporting() else 0)

    network = pytorch.Network(torch.nn.Identity(), shifted_when_exported)
    (tmp_path / "config.json").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foveate.repository.sources.saved.load_saved", lambda *_: network)
        assert "from PyTorch's" in refusal(tmp_path, "--task", "embed", "--size", "8")
