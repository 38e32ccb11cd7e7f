import hashlib
import os
import socket
import subprocess
import threading
from functools import partial

import huggingface_hub
import pytest

from foveate.errors import SetupError
from foveate.importing import catalogue
from foveate.repository.manifest import Manifest, Source
from foveate.repository.store import CATALOGUE, Store
from foveate.repository.versions import MANIFEST
from tests.support import models
from tests.support.hub import hub
from tests.support.pictures import JPEG
from tests.support.server import FOVEATE, foveate, problem

STYLE = models.style_net().SerializeToString()


@pytest.mark.parametrize("name", ["candy", "rain-princess", "udnie", "pointilism"])
def test_a_style_is_pulled_by_name(tmp_path, name):
    with hub({f"onnxmodelzoo/{name}-9/{name}-9.onnx": STYLE}, tmp_path / "hub") as env:
        result = foveate("add", name, "--models", tmp_path / "models", env=env)
    assert result.returncode == 0, result.stderr
    assert Store(tmp_path / "models").names_for("stylize") == [name]
    source = Store(tmp_path / "models").open(name).manifest.source
    assert source.sha256 == hashlib.sha256(STYLE).hexdigest()


def test_a_file_with_another_checksum_is_refused(tmp_path):
    with hub({"onnxmodelzoo/mosaic-9/mosaic-9.onnx": STYLE}, tmp_path / "hub") as env:
        result = foveate("add", "mosaic", "--models", tmp_path / "models", env=env)
    assert result.returncode == 2
    assert "not fa646ded" in result.stderr
    assert not list((tmp_path / "models").glob("*/"))


@pytest.fixture
def download_from(tmp_path, monkeypatch):
    def download_from(endpoint):
        aimed = partial(huggingface_hub.hf_hub_download, endpoint=endpoint, cache_dir=tmp_path)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", aimed)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
        catalogue.download(Source(repo="some/model"), "config.json")

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return download_from


@pytest.mark.parametrize(
    ("refusal", "cause", "cure"),
    [
        ((401, "GatedRepo"), "is gated", "Accept its terms"),
        ((403, "GatedRepo"), "is gated", "HF_TOKEN"),
        ((401, "RepoNotFound"), "no such model, or it is private", "HF_TOKEN"),
        ((404, "RepoNotFound"), "no such model", "Check the name"),
        ((404, "RevisionNotFound"), "no such revision", "branches"),
        ((404, "EntryNotFound"), "no such file", "by their path"),
        ((403, None), "access is refused", "HF_TOKEN"),
        ((410, None), "HTTP 410", "Try again"),
    ],
)
def test_a_refusal_names_its_cause_and_cure(download_from, tmp_path, refusal, cause, cure):
    with (
        hub({"some/model/config.json": refusal}, tmp_path) as env,
        pytest.raises(SetupError, match=f"{cause}.*{cure}"),
    ):
        download_from(env["HF_ENDPOINT"])


def test_a_hub_that_cannot_be_reached(download_from):
    with socket.socket() as deaf, pytest.raises(SetupError, match=r"be reached.*the network"):
        deaf.bind(("127.0.0.1", 0))
        download_from(f"http://127.0.0.1:{deaf.getsockname()[1]}")


def test_offline_mode_is_named(tmp_path):
    with hub({}, tmp_path / "hub") as env:
        result = foveate("add", "candy", "--models", tmp_path, env=env | {"HF_HUB_OFFLINE": "1"})
    assert result.returncode == 2
    assert "HF_HUB_OFFLINE is set" in result.stderr


def test_a_pull_that_is_killed_leaves_no_model_and_can_be_repeated(tmp_path):
    folder, killed = tmp_path / "models", threading.Event()

    def kill_once():
        if not killed.is_set():
            killed.set()
            pull.kill()

    with hub({"onnxmodelzoo/candy-9/candy-9.onnx": STYLE}, tmp_path / "hub", kill_once) as env:
        pull = subprocess.Popen(
            [*FOVEATE, "add", "candy", "--models", folder], env=os.environ | env
        )
        assert pull.wait(60) == -9
        assert Store(folder).names() == []
        assert foveate("add", "candy", "--models", folder, env=env).returncode == 0
    assert sorted(path.name for path in folder.iterdir()) == [".lock", "candy", "defaults.toml"]


def test_a_first_start_classifies_though_the_hub_refuses_the_style(start, tmp_path):
    source = Manifest.read(CATALOGUE.folder / "resnet50" / MANIFEST).source
    files = {
        f"{source.repo}/{name}": catalogue.download(source, name).read_bytes()
        for name in (source.file, "config.json")
    }
    with hub(files, tmp_path / "hub") as env:
        server = start(models=None, env=env | {"XDG_DATA_HOME": str(tmp_path)})
    assert server.classify(JPEG).json()["model"] == "resnet50"
    assert "Starting without a style" in server.log
    reply = server.http.post("/stylize", content=JPEG)
    assert problem(reply) == (404, "unknown_model")
    assert "foveate add mosaic" in reply.json()["detail"]
