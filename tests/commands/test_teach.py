"""`foveate teach`, on a small generated base."""

import json
import os
from pathlib import Path

import pytest

from foveate.repository.store import Store
from tests.support import heads, models
from tests.support.pictures import JPEG, card, encoded
from tests.support.teaching import bright, store_base, write_examples

CLASSES = {"north west": ("nw", 14), "cafe\u0301 \u00f1": ("ne", 40), "south": ("sw", 4)}
LABELS = ["caf\u00e9 \u00f1", "north west", "south", "none of these"]


@pytest.fixture
def store(tmp_path):
    store_base(tmp_path / "models")
    return Store(tmp_path / "models")


@pytest.fixture
def teach(command, store):
    def teach(*flags, source="cards", base=("--base", "corners")):
        return command("teach", source, "--models", store.folder, *base, *flags)

    return teach


@pytest.fixture
def labels_of(command, store):
    """Gives the best label of a new picture with each of these quarters bright."""

    def labels_of(*quarters, version=1):
        for quarter in quarters:
            Path(f"{quarter}.png").write_bytes(bright(quarter, seed=1000))
        flags = ["--models", store.folder, "--model-version", version, "--format", "jsonl"]
        result = command("classify", *(f"{quarter}.png" for quarter in quarters), *flags)
        return [json.loads(line)["predictions"][0]["label"] for line in result.stdout.splitlines()]

    return labels_of


def test_a_folder_becomes_a_classifier_that_needs_its_base_no_longer(
    teach, command, store, labels_of
):
    write_examples(Path("cards"), CLASSES)
    Path("cards/south/cut.jpg").write_bytes(JPEG[:-300])
    Path("cards/south/copy.png").write_bytes(bright("sw"))
    Path("cards/loose.png").write_bytes(bright("sw"))
    result = teach()
    assert result.returncode == 0, result.stderr
    assert "Left out cards/south/cut.jpg" in result.stderr and "loose.png" in result.stderr
    assert "from 59 pictures in 3 classes" in result.stdout
    assert "Copies and near-copies are not counted" in result.stdout
    needs = result.stdout.split("need more examples:\n")[1]
    assert "south: it has only 4 different pictures" in needs and LABELS[0] not in needs
    assert "mislabelled" not in result.stdout

    assert command("remove", "corners", "--models", store.folder).returncode == 0
    assert store.open("cards").labels == LABELS
    assert labels_of("ne", "nw", "sw", "se") == LABELS


def test_a_round_of_corrections(teach, store, labels_of):
    write_examples(Path("cards"), {"a": ("nw", 12), "b": ("ne", 12)})
    Path("cards/b/0.png").rename("cards/a/stray.png")
    suspects = teach("--always-answer").stdout.split("look mislabelled:\n")[1].splitlines()
    assert len(suspects) == 1 and "cards/a/stray.png is in a, but looks like b" in suspects[0]
    assert "pass --name or --new-version" in teach().stderr

    Path("cards/a/stray.png").rename("cards/b/0.png")
    write_examples(Path("cards"), {"c": ("sw", 12)})
    result = teach("--new-version", base=())
    assert "top-1  100.0%" in result.stdout and "foveate use cards 2" in result.stdout
    assert (store.in_use("cards"), store.open("cards", "2").labels) == (["1"], ["a", "b", "c"])
    assert labels_of("nw", "ne", "sw", version=2) == ["a", "b", "c"]

    assert teach("--new-version", "--keep", "90%", base=()).returncode == 0
    assert labels_of("se", version=3) == ["none of these"]


def test_counter_examples_are_one_label_however_it_is_spelt(teach, store, labels_of):
    write_examples(Path("cards"), {"a": ("nw", 12), "b": ("ne", 12), "None_of_these": ("sw", 12)})
    assert "in 2 classes" in teach().stdout
    assert store.open("cards").labels == ["a", "b", "none of these"]
    assert labels_of("nw", "sw", "se") == ["a", "none of these", "none of these"]
    assert "Left out the examples of" in teach("--new-version", "--always-answer").stderr
    assert store.open("cards", "2").labels == ["a", "b"]


def test_a_csv_teaches_what_its_folder_does(teach, store):
    write_examples(Path("cards"), CLASSES)
    rows = [f"{file};{file.parent.name}\r\n" for file in sorted(Path("cards").glob("*/*"))]
    Path("table.csv").write_text("Bild;Art\r\n" + "".join(rows), "utf-8-sig", newline="")
    assert teach(source="table.csv").stdout.splitlines()[1:] == teach().stdout.splitlines()[1:]
    assert store.open("table").labels == LABELS


def test_a_base_with_several_heads(teach, store, labels_of, command):
    heads.store(store.folder / "heads")
    write_examples(Path("cards"), {"a": ("nw", 12), "b": ("ne", 12)})
    assert teach("--always-answer", base=("--base", "heads")).returncode == 0
    assert command("use", "cards", "--default", "--models", store.folder).returncode == 0
    assert labels_of("nw", "ne") == ["a", "b"]


def test_a_black_picture_whose_vector_is_all_zeros(teach):
    write_examples(Path("cards"), {"a": ("nw", 12), "b": ("ne", 12)})
    Path("cards/a/black.png").write_bytes(encoded(card(corners=[(0, 0, 0)] * 4), "PNG"))
    assert teach().returncode == 0


@pytest.mark.parametrize(
    ("classes", "extra", "words"),
    [
        ({}, None, "gives no picture a class"),
        ({"a": 3}, None, "at least two classes, but cards has only 'a'"),
        ({"a": 3, "none of these": 3}, None, "at least two classes"),
        ({"a": 3, "b": 1}, None, "'b' has 1 picture."),
        ({"a": 3, "c": 3, "b": 0}, None, "'b' has 0 pictures"),
        ({"a": 3, "b": 1}, JPEG[:-300], "that can be read, but 'b' has 1 picture"),
        ({"a": 3, "b": 1}, bright("ne"), "only copies of one in 'b'"),
        ({"Dog": 3, "dog": 3}, None, "'Dog' and 'dog' may be one class"),
        ({"train": 3, "val": 3}, None, "parts of a data set"),
        ({"a": 3, os.fsdecode(b"caf\xe9"): 3}, None, "is not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_examples_store_nothing(teach, store, classes, extra, words):
    Path("cards").mkdir()
    sizes = zip(classes.items(), ("nw", "ne", "sw"), strict=False)
    write_examples(Path("cards"), {name: (quarter, count) for (name, count), quarter in sizes})
    if extra:
        Path("cards/b/extra.jpg").write_bytes(extra)
    result = teach()
    assert (result.returncode, result.stdout) == (2, "") and words in result.stderr
    assert [path.name for path in store.folder.glob("*/")] == ["corners"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--base other", "holds no model 'other'"),
        ("--base quadrants", "no embedder. Pass --base with one of: corners, dinov2-small"),
        ("--name corners --new-version", "is a model to embed"),
        ("--name ../cards", "can't be a model's name"),
    ],
)
def test_a_bad_choice_of_model_stores_nothing(teach, store, flags, words):
    models.store(store.folder / "quadrants", models.quadrants(), models.classifier_manifest())
    write_examples(Path("cards"), CLASSES)
    result = teach(*flags.split())
    assert result.returncode == 2 and words in result.stderr
    assert [store.versions(name) for name in store.names()] == [["1"], ["1"]]
