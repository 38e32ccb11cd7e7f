import json

import numpy as np
import pytest

import foveate as package
from foveate.repository.manifest import Manifest
from tests.support import models
from tests.support.pictures import JPEG, card, encoded, numbered
from tests.support.server import foveate


@pytest.fixture(scope="module")
def embedders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    size = {"size": (models.SIDE, models.SIDE)}
    for name in ("first", "second"):
        manifest = Manifest(format=2, task="embed", input=size, output={"size": 13})
        models.store(folder / name, models.quadrants(), manifest)
    return folder


@pytest.fixture(scope="module")
def service(embedders):
    with package.start(models=embedders, default_model="first") as client:
        yield client


@pytest.fixture
def album(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(4):
        data = JPEG[:-300] if number in (0, 2) else encoded(card(corners=numbered(number)))
        (tmp_path / f"{number}.jpg").write_bytes(data)


def assert_is_of(vector, file, service):
    np.testing.assert_allclose(vector, service.embed(file).embedding, atol=0.01)


def test_json_lines_from_a_folder_that_holds_no_classifier(embedders, service, album):
    result = foveate("embed", "1.jpg", "2.jpg", "--models", embedders, "--model", "first")
    good, bad = map(json.loads, result.stdout.splitlines())
    assert_is_of(good.pop("embedding"), "1.jpg", service)
    assert good == {"file": "1.jpg", "model": "first", "version": "1"}
    assert (bad["file"], result.returncode) == ("2.jpg", 1) and "cut off" in bad["error"]
    assert {path.name for path in embedders.glob("[!.]*")} == {"first", "second"}


def test_an_array_keeps_a_row_for_a_failed_file_and_never_mixes_models(
    service, album, tmp_path, command
):
    flags = ["--url", service.url, "--output", "v.npy", "--resume"]
    command("embed", "0.jpg", "1.jpg", *flags)
    mixed = command("embed", ".", *flags, "--model", "second")
    assert mixed.returncode == 2 and "--model first --model-version 1" in mixed.stderr
    assert command("embed", ".", *flags).stderr == "foveate: 2 of 4 files failed\n"

    vectors = np.load("v.npy")
    index = [json.loads(line) for line in (tmp_path / "v.files.jsonl").read_text().splitlines()]
    assert [(line["row"], line["file"]) for line in index] == [(n, f"{n}.jpg") for n in range(4)]
    assert vectors.shape == (4, 13) and np.isnan(vectors[::2]).all()
    for row in (1, 3):
        assert_is_of(vectors[row], f"{row}.jpg", service)


def test_vectors_of_release_0_2_0_resume_with_their_own_model(service, album, command, tmp_path):
    held = json.dumps({"file": "1.jpg", **service.embed("1.jpg", model="second").model_dump()})
    held += "\n"
    (output := tmp_path / "v.csv").write_text(held)
    flags = ["embed", "1.jpg", "3.jpg", "--url", service.url, "-o", output, "--resume"]
    assert "--model second --model-version 1" in command(*flags).stderr
    assert command(*flags, "--model", "second").returncode == 0
    old, new = map(json.loads, output.read_text().splitlines())
    assert old == json.loads(held) and list(new) == list(old)


def test_with_no_embedder_the_cure_is_named(classifier_folder, album, command):
    result = command("embed", ".", "--models", classifier_folder)
    assert result.returncode == 2 and "--task embed" in result.stderr
