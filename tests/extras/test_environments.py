"""PyTorch's environment, beside the one that serves. `make install pytorch` makes both."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from foveate.repository.store import Store
from tests.support.checkpoints import tagger, torch

SERVING = Path(sys.prefix.removesuffix("-pytorch"))

pytestmark = [
    pytest.mark.skipif(
        Path(sys.prefix) == SERVING or not SERVING.exists(), reason="needs `make install pytorch`"
    ),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
]


def run(program, *words, **options):
    command = [SERVING / "bin" / program, *words]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_add_goes_over_to_the_environment_that_has_pytorch(tmp_path):
    with torch.no_grad():
        tagger(tmp_path / "tags")
    result = run("foveate", "add", "tags", "--models", "models", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert Store(tmp_path / "models").names() == ["tags"]
    assert "No module named 'torch'" in run("python", "-c", "import torch").stderr


def test_pytorch_in_the_environment_that_serves_is_named():
    """With its packages first on the path, they replace the others as an install would."""
    if not any(SERVING.glob("lib/*/site-packages/cupy_cuda12x-*")) or torch.version.cuda is None:
        pytest.skip("needs CuPy for CUDA 12, and a PyTorch for CUDA")
    mixed = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    opening = (
        "from foveate.backends.devices import open_backend; from foveate.settings import Settings\n"
        "open_backend('cuda:0', Settings())"
    )
    assert run("python", "-c", "import cupy").returncode == 0
    assert "SetupError: CuPy is built for CUDA 12" in run("python", "-c", opening, env=mixed).stderr
    doctor = run("foveate", "doctor", env=mixed)
    assert doctor.returncode == 1 and "`make pytorch`" in doctor.stdout
