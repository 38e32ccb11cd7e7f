"""`evaluate` with two versions, and as a gate."""

import csv
from pathlib import Path

import numpy as np
import pytest

from foveate.commands.evaluate import share
from foveate.repository.manifest import Manifest
from foveate.repository.store import Store
from tests.support import models
from tests.support.pictures import JPEG, card, encoded
from tests.support.server import Server

GREY = (90, 90, 90)
PICTURES = {
    "r nw/1.png": [(250, 0, 0), GREY, GREY, GREY],
    "r nw/2.png": [(240, 0, 0), GREY, GREY, GREY],
    "r ne/3.png": [GREY, (250, 0, 0), GREY, GREY],
    "g nw/4.png": [(0, 250, 0), GREY, GREY, GREY],
}


def store_two(folder):
    """Version 1 is always right. Version 2 has the labels `r ne` and `r sw` swapped."""
    swapped = [{"r ne": "r sw", "r sw": "r ne"}.get(label, label) for label in models.LABELS]
    for path, labels in {"pets": models.LABELS, "pets/2": swapped}.items():
        models.store(folder / path, models.quadrants(), models.classifier_manifest(), labels)
    return folder


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = store_two(tmp_path_factory.mktemp("models"))
    Store(folder).use("pets", ["1", "2"])
    with Server(models=folder) as server:
        yield server.wait_until_ready()


@pytest.fixture
def evaluate(command):
    for name, corners in PICTURES.items():
        Path("val", name).parent.mkdir(parents=True, exist_ok=True)
        Path("val", name).write_bytes(encoded(card(corners=corners), "PNG"))
    return lambda *flags, path="val": command("evaluate", path, *flags)


def test_a_version_that_is_only_stored_is_compared_with_the_one_in_use(evaluate, tmp_path):
    result = evaluate("--models", store_two(tmp_path / "models"), "--against", 2, "-o", "rows.csv")
    *lines, difference = result.stdout.splitlines()
    assert lines == [
        "pets version 1, on 4 pictures",
        "top-1  100.0%  4 of 4",
        "top-5  100.0%  4 of 4",
        "",
        "precision  recall  pictures  class",
        "   100.0%  100.0%         1  g nw",
        "   100.0%  100.0%         1  r ne",
        "   100.0%  100.0%         2  r nw",
        "",
        "pets version 2, on 4 pictures",
        "top-1   75.0%  3 of 4",
        lines[11],
        "",
        "precision  recall  pictures  class",
        "   100.0%  100.0%         1  g nw",
        "        -    0.0%         1  r ne",
        "   100.0%  100.0%         2  r nw",
        "",
        "pets version 1 against version 2, on 4 pictures",
        "agreement   75.0%  3 of 4",
        "",
        "They differ on:",
    ]
    assert difference.startswith("  val/r ne/3.png  version 1: r ne (0.")
    assert "version 2: r sw (0." in difference and difference.endswith("(right: r ne)")
    assert result.returncode == 0
    with Path("rows.csv").open(newline="") as file:
        (row,) = (row for row in csv.DictReader(file) if row["agree"] != "yes")
    assert (row["best_label"], row["against_label"], row["agree"]) == ("r ne", "r sw", "no")


def test_both_accuracies_are_of_the_same_pictures_but_the_gate_takes_all(evaluate, tmp_path):
    """Version 2 lacks the class that version 1 gets wrong."""
    renamed = [label.replace("b se", "other") for label in models.LABELS]
    for path, labels in {"pets": models.LABELS, "pets/2": renamed}.items():
        models.store(
            tmp_path / "m" / path, models.quadrants(), models.classifier_manifest(), labels
        )
    Path("val/b se").mkdir()
    Path("val/b se/5.png").write_bytes(Path("val/r nw/1.png").read_bytes())
    result = evaluate("--models", "m", "--against", 2, "--min-accuracy", 0.9)
    assert [line for line in result.stdout.splitlines() if line.startswith(("pets", "top-1"))] == [
        "pets version 1, on 4 pictures (1 more left out)",
        "top-1  100.0%  4 of 4",
        "pets version 2, on 4 pictures (1 more left out)",
        "top-1  100.0%  4 of 4",
        "pets version 1 alone, on 5 pictures, which --min-accuracy judges",
        "top-1   80.0%  4 of 5",
        "pets version 1 against version 2, on 5 pictures",
    ]
    assert result.returncode == 1 and "is 80.00%, which is below" in result.stderr


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    ("output", "agreed"),
    [
        ({"activation": "softmax"}, 4),
        ({"activation": "sigmoid"}, 0),
        ({"activation": "sigmoid", "thresholds": [0.9] * 13}, 4),
        ({"activation": "none"}, 0),
    ],
)
def test_agreement_follows_the_tasks_rule(evaluate, start, tmp_path, output, agreed, remote):
    """The versions differ only in the sign of a logit that is never among the best five."""
    manifest = Manifest(format=3, task="classify", input={"size": (32, 32)}, output=output)
    for path, sign in {"pets": 1, "pets/2": -1}.items():
        shift = {"shift": np.float32([0] * 12 + [sign])}
        after = [models.node("Add", ["logits", "shift"], ["output"])]
        models.store(
            tmp_path / "m" / path, models.quadrants(after=after, constants=shift), manifest
        )
    Store(tmp_path / "m").use("pets", ["1", "2"])
    where = ["--url", start(models=tmp_path / "m").url] if remote else ["--models", "m"]
    assert f"%  {agreed} of 4" in evaluate(*where, "--against", 2).stdout.split("agreement")[1]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--model-version 2 --min-accuracy 0.75", 0, ""),
        ("--model-version 2 --min-accuracy 76%", 1, "version 2 is 75.00%, which is below 76.00%"),
        ("--model-version 2 --against 1 --min-accuracy 0.8", 1, "top-1 of pets version 2"),
        ("--against 2 --min-accuracy 1 --min-agreement 75", 0, ""),
        ("--against 2 --min-agreement 0.76", 1, "agreement is 75.00%"),
        ("--min-agreement 0.5", 2, "needs --against"),
        ("--against 1 --min-agreement 0.5", 2, "on both sides"),
        ("--against 3", 2, "no version '3'"),
    ],
)
def test_a_gate_sets_the_exit_status(evaluate, both, flags, status, words):
    result = evaluate("--url", both.url, *flags.split())
    assert result.returncode == status and words in result.stderr


def test_pictures_need_no_classes_to_be_compared_but_none_may_fail(evaluate, both):
    flags = ["--url", both.url, "--against", 2, "--min-agreement", 1]
    result = evaluate(*flags, path="val/r nw")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[1:] == ["agreement  100.0%  2 of 2"]
    assert evaluate(*flags, "--min-accuracy", 0, path="val/r nw").returncode == 2
    Path("val/r nw/cut.jpg").write_bytes(JPEG[:-300])
    assert evaluate(*flags, path="val/r nw").returncode == 1


def test_a_share_is_exact():
    assert {share(text) * 10 for text in ("0.7", "70%", "70")} == {7}
    for text in ("-0.1", "101", "nan", "0,7"):
        with pytest.raises(ValueError, match=text):
            share(text)


@pytest.mark.parametrize("flag", ["--url", "--model", "--model-version", "--against"])
def test_an_empty_variable_never_lets_the_version_in_use_pass_a_gate(command, capsys, flag):
    with pytest.raises(SystemExit):
        command("evaluate", ".", flag, "", "--min-accuracy", 0.9)
    assert f"{flag}: it is empty" in capsys.readouterr().err
