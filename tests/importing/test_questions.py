"""What no source and no flag says is asked, assumed by name, or inherited."""

import json
import shlex

import numpy as np
import pytest

from foveate.cli import main
from foveate.repository.labels import write_labels
from foveate.repository.store import Store
from tests.support import exports, kinds, models
from tests.support.exports import PETS, ending, linear
from tests.support.models import node

KNOWN = "--white 1 --fit crop"
TOPICS = {
    "levels": "Which levels",
    "geometry": "How is a picture fitted",
    "activation": "What turns the output",
    "labels": "What are the names",
    "output": "Which output",
    "channels": "--channels bgr or rgb",
    "size": "What size",
    "filter": "Which filter",
    "range": "are black and white",
}
SOFTMAX = linear(ending("Softmax"))
STANDARDIZING = kinds.convolutional(
    before=[node("InstanceNormalization", ["input", "s", "s"], ["x"], epsilon=1e-9)],
    constants={"s": np.ones(3, "f")},
)
TWO_HEADS = linear(outputs={"f": ["N", 3], "z": ["N", 4]})
SELF_SCALING = exports.CLASSIFIERS["own-rescaling"].model


@pytest.fixture
def add(tmp_path, capsys):
    """Gives the stored model, or else the topics that were asked. `add.said` is what it printed."""

    def add(model, flags="", labels=PETS, name="own"):
        store = Store(tmp_path)
        before = store.versions(name)
        code = exports.add(tmp_path, name, model, flags, labels, assume=False)
        add.said = "".join(capsys.readouterr())
        if code == 0:
            return store.open(name, store.versions(name)[-1])
        assert store.versions(name) == before
        return {topic for topic, words in TOPICS.items() if words in add.said}

    return add


@pytest.mark.parametrize(
    ("model", "flags", "labels", "asked"),
    [
        (linear(), "", PETS, {"levels", "geometry", "activation"}),
        (linear(), "--channels bgr --resize 32", None, {"levels", "labels", "activation"}),
        (linear(shape=["N", 3, "H", "W"]), "--resize 36", PETS, {"size", "levels"}),
        (linear(classes=1), KNOWN, ["age"], {"activation"}),
        (linear(), "--task embed", None, {"levels", "geometry"}),
        (SOFTMAX, "--mean 0.5", PETS, {"geometry"}),
        (SELF_SCALING, "--activation none", PETS, {"geometry"}),
        (STANDARDIZING, "--activation none", PETS, {"geometry"}),
        (TWO_HEADS, f"{KNOWN} --activation none", PETS, {"output"}),
        (TWO_HEADS, KNOWN, None, {"output", "labels", "activation"}),
        (kinds.HEADS, "--head pet=embed --fit pad", None, {"levels"}),
        (exports.CLIPPED, "", None, {"levels", "range"}),
        (exports.CLIPPED, "--mean 0.5 --std 0.5", None, {"range"}),
    ],
)
def test_one_message_asks_all_that_is_open_and_no_more(add, model, flags, labels, asked):
    assert add(model, flags, labels) == asked


@pytest.mark.parametrize(
    ("model", "flags", "labels"),
    [
        (linear(), "--filter bicubic --channels bgr", PETS),
        (TWO_HEADS, "--mean=-0.5,0,0.25 --pad-colour 1,2,3 --size 32x32", PETS),
        (exports.CLIPPED, "--mean 0.5 --std 0.5", None),
    ],
)
def test_the_command_that_it_offers_runs(add, tmp_path, model, flags, labels):
    add(model, flags, labels)
    assert main(shlex.split(add.said.splitlines()[-1])[1:]) == 0
    direct = add(model, f"{flags} --assume imagenet", labels, name="direct")
    assert Store(tmp_path).open("own").manifest == direct.manifest


def test_the_command_shows_the_activation_that_it_would_take(add):
    add(linear(classes=1), labels=["age"])
    assert add.said.endswith("--assume imagenet --activation sigmoid\n")


def test_a_segmenter_of_three_classes_is_no_style(add):
    add(exports.style(node("Softmax", ["x"], ["y"], axis=1)), "--assume unit", None)
    assert "as a segmenter" in add.said


@pytest.mark.parametrize(
    "processor",
    [{"image_processor_type": "ConvNext"}, {"image_processor_type": "Bit", "crop_size": 32}],
)
def test_a_margin_that_a_config_leaves_to_its_library_is_asked(add, tmp_path, processor):
    processor = processor | {"size": 40, "image_mean": 0.5, "image_std": 0.5}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    assert add(SOFTMAX) == {"geometry"}


@pytest.mark.parametrize(
    ("changes", "asked"),
    [
        ({}, {"filter"}),
        ({"resample": 4}, {"filter"}),
        ({"resample": 5}, {"filter"}),
        ({"resample": 3, "size": {"shortest_edge": 32}}, {"geometry"}),
        ({"resample": 3, "do_center_crop": True}, {"geometry"}),
        ({"resample": 3, "rescale_factor": None}, {"levels"}),
        ({"resample": 3, "image_processor_type": "PPLCNetImageProcessor"}, {"levels", "geometry"}),
    ],
)
def test_what_a_processor_does_not_show_is_asked(add, tmp_path, changes, asked):
    processor = {"image_processor_type": "PvtImageProcessor", "image_mean": 0.5, "image_std": 0.5}
    processor |= {"size": {"height": 32, "width": 32}} | changes
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    assert add(SOFTMAX) == asked
    stored = add(SOFTMAX, "--filter lanczos --assume inception")
    assert stored.manifest.input.filter == "lanczos"


def test_a_threshold_that_no_score_could_reach_is_refused(add, tmp_path):
    (tmp_path / "tags.csv").write_text("name,threshold\n" + "".join(f"{pet},35\n" for pet in PETS))
    add(SOFTMAX, f"{KNOWN} --labels {tmp_path}/tags.csv", None)
    assert "none would reach the threshold 35" in add.said


def test_logits_beside_their_softmax_leave_no_choice(add):
    model = linear(ending("Softmax"), outputs={"z": ["N", 4], "y": ["N", 4]})
    assert add(model, KNOWN).manifest.output == {"activation": "softmax"}


@pytest.mark.parametrize(
    ("flags", "first_plane", "channels"),
    [
        ("--assume imagenet", (-0.485 / 0.229, 0.515 / 0.229), "rgb"),
        ("--assume imagenet --channels bgr", (-0.406 / 0.225, 0.594 / 0.225), "bgr"),
        ("--assume inception", (-1, 1), "rgb"),
        ("--assume caffe", (-103.939, 151.061), "bgr"),
        ("--assume caffe --channels rgb", (-123.68, 131.32), "rgb"),
        ("--assume caffe --white 2", (0, 2), "rgb"),
        ("--assume unit", (0, 1), "rgb"),
        ("--assume bytes", (0, 255), "rgb"),
    ],
)
def test_assume_names_the_levels_and_overrides_nothing(add, flags, first_plane, channels):
    spec = add(linear(), flags).manifest.input
    assert (spec.bias[0], spec.bias[0] + 255 * spec.gain[0]) == pytest.approx(first_plane)
    assert (spec.channels, spec.resize) == (channels, 36)


@pytest.mark.parametrize(
    ("flags", "window"),
    [
        ("--assume unit", (16, 32, 0, 0)),
        ("--assume unit --fit crop", (32, 32, 8, 0)),
        ("--assume unit --resize 20x40 --keep-ratio", (40, 40, 12, 4)),
        ("--assume unit --fit pad", (16, 16, 0, -8)),
    ],
)
def test_an_input_that_is_not_square(add, flags, window):
    assert add(linear(shape=["N", 3, 32, 16]), flags).manifest.input.window((99, 99))[:4] == window


@pytest.mark.parametrize(
    ("model", "flags", "labels"),
    [
        (linear(), "--assume caffe --fit pad --pad-colour 9 --activation sigmoid", PETS),
        (linear(), "--mean 0.3 --resize 40 --filter lanczos --activation none", PETS),
        (linear(shape=["N", 3, "H", "W"]), "--size 20x10 --assume unit --precision fp32", PETS),
        (exports.TIE, "--output z --assume inception", PETS),
        (SOFTMAX, "--task embed --output f --assume bytes", None),
        (kinds.convolutional(planes=1), "--assume imagenet", PETS),
        (SELF_SCALING, "--mean 128 --channels bgr --assume unit", PETS),
        (kinds.HEADS, "--head unsafe={0}/one.txt --head pet=embed --assume unit", None),
        (exports.CLIPPED, "--mean 0.5 --std 0.5 --output-range=-1,1", None),
    ],
)
def test_the_same_file_with_no_flags_is_the_same_model(add, tmp_path, model, flags, labels):
    write_labels(tmp_path / "one.txt", ["unsafe"])
    first = add(model, flags.format(tmp_path), labels)
    second = add(model, "--new-version", None)
    assert (second.version, second.digest) == ("2", first.digest)
    assert "No setting differs from version 1" in add.said


def test_the_source_and_the_flags_win_and_what_differs_is_printed(add):
    add(linear(), "--assume imagenet --activation sigmoid")
    larger = linear(ending("Softmax"), shape=["N", 3, 64, 64])
    second = add(larger, "--new-version --std 0.5 --assume bytes", PETS[::-1])
    assert second.manifest.input.mean == (0.485, 0.456, 0.406)
    assert add.said.partition("What differs from version 1:\n")[2].splitlines()[:-1] == [
        "    size (32, 32) -> size (64, 64)",
        "    resize 36 -> resize 72",
        "    std (0.229, 0.224, 0.225) -> std (0.5, 0.5, 0.5)",
        "    4 labels (cat ... owl) -> 4 labels (owl ... cat)",
        "    activation sigmoid -> activation softmax",
    ]


@pytest.mark.parametrize("flags", ["--white 1", "--mean 120"])
def test_levels_of_another_kind_are_not_mixed_with_inherited_ones(add, flags):
    add(linear(), "--assume imagenet")
    assert add(linear(), f"--new-version {flags}").manifest.input.std == (1, 1, 1)


def test_it_is_the_version_in_use_that_is_inherited_from(add, tmp_path):
    add(linear(), "--assume imagenet")
    add(linear(), "--new-version --white 255")
    assert add(linear(), "--new-version").manifest.input.white == 1
    Store(tmp_path).use("own", ["2"])
    assert add(linear(), "--new-version").manifest.input.white == 255


@pytest.mark.parametrize(
    ("old", "new", "asked"),
    [
        (exports.SPELT_OUT, linear(), {"activation"}),
        (SELF_SCALING, linear(), {"levels"}),
        (linear(), linear(classes=3), {"labels"}),
        (linear(), kinds.convolutional(planes=1), {"levels"}),
    ],
)
def test_what_went_with_the_old_graph_alone_is_asked_again(add, old, new, asked):
    add(old, "--assume imagenet")
    assert add(new, "--new-version", None) == asked


def test_bgr_does_not_pass_to_a_graph_that_begins_in_another_way(add):
    add(linear(), "--assume caffe")
    assert add(SELF_SCALING, "--new-version") == {"channels"}
    assert add(SELF_SCALING, "--new-version --channels rgb").manifest.input.channels == "rgb"


def test_the_softmax_that_format_1_implies_is_not_inherited(add, tmp_path):
    models.store(tmp_path / "own", linear(), models.classifier_manifest(), PETS)
    assert add(linear(), "--new-version", None) == {"activation"}
