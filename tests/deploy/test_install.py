"""The package as users get it, outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.support import models
from tests.support.pictures import CORNERS, JPEG, ROOT, assert_close

pytest.importorskip("build")


def built_wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))  # by way of the sdist


def git_url(folder):
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_installed_copy_is_whole_and_classifies(start, tmp_path, monkeypatch, source):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site]
    subprocess.run([*install, source(tmp_path)], check=True)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "foveate"}
    for ours, theirs in {"kernels": "kernels", "models": "catalogue"}.items():
        names = [{p.name for p in f.iterdir()} for f in (ROOT / ours, site / "foveate" / theirs)]
        assert names[0] == names[1]

    monkeypatch.chdir(tmp_path)
    (site / "foveate/api/page/marker.txt").write_text("installed")
    server = start(env={"PYTHONPATH": str(site)})
    assert server.http.get("/page/marker.txt").text == "installed"
    assert_close(models.seen(server, JPEG), CORNERS)
