"""PyTorch's environment, beside the one that serves. `make install pytorch` makes both."""

import subprocess
import sys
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
