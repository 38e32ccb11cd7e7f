"""A file that crashes a decoder stops a job once, and is blamed only if it crashes alone."""

import json
import signal
from pathlib import Path

import pytest

from tests.support.pictures import card, encoded
from tests.support.server import foveate, with_module

NAMES = [f"{number:02}.bmp" for number in range(12)]
# No real file is known to crash a decoder, so Python's start-up file makes one width do so.
CRASHING = """
import os, resource, signal
from PIL import BmpImagePlugin as bmp

def read_header(image, real=bmp.BmpImageFile._open):
    real(image)
    if image.width == 13 and not os.path.exists("spared"):
        if os.path.exists("once"):
            os.rename("once", "spared")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)

bmp.BmpImageFile._open = read_header
"""


@pytest.fixture
def job(classifier_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(NAMES):
        Path(name).write_bytes(encoded(card((13 if number == 7 else 32, 32)), "BMP"))
    env = with_module(tmp_path, "sitecustomize", CRASHING) | {"FOVEATE_BATCH_SIZES": "1"}
    flags = ["--models", classifier_folder, "-o", "out.jsonl", "--resume", "--in-flight", 2]
    return lambda: foveate("classify", *NAMES, *flags, env=env)


def errors():
    rows = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [row["file"] for row in rows] == NAMES
    return {row["file"]: row["error"] for row in rows if "error" in row}


def test_the_next_run_finds_the_file_and_goes_on(job):
    assert job().returncode == -signal.SIGSEGV
    assert job().returncode == 1
    assert errors() == {
        "07.bmp": "It crashes a decoder: run alone, its process was killed by SIGSEGV."
    }
    assert "one by one" not in job().stderr


def test_a_crash_that_does_not_repeat_blames_no_file(job):
    assert job().returncode == -signal.SIGSEGV
    Path("once").touch()
    assert (job().returncode, errors(), Path("spared").exists()) == (0, {}, True)
