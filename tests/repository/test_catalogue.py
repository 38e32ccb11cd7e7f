import os
import subprocess
import threading

import pytest

from foveate.repository import catalogue
from foveate.repository.manifest import Manifest
from foveate.repository.store import CATALOGUE, MANIFEST, Store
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


def test_a_file_with_another_checksum_is_refused(tmp_path):
    with hub({"onnxmodelzoo/mosaic-9/mosaic-9.onnx": STYLE}, tmp_path / "hub") as env:
        result = foveate("add", "mosaic", "--models", tmp_path / "models", env=env)
    assert result.returncode == 2
    assert "not fa646ded" in result.stderr
    assert not list((tmp_path / "models").glob("*/"))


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
    assert sorted(path.name for path in folder.iterdir()) == [".lock", "candy"]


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
