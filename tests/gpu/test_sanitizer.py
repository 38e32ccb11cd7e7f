import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize(
    ("tool", "file"),
    [
        ("memcheck", "test_preprocess.py"),
        ("memcheck", "test_instance_norm.py"),
        ("racecheck", "test_instance_norm.py"),
    ],
)
def test_kernels_are_clean(tool, file):
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        Path(__file__).with_name(file),
        "-k",
        "not mosaic",
    ]
    result = subprocess.run(
        ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", *tests],
        env={name: value for name, value in os.environ.items() if "PYTEST" not in name},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-3000:]
    assert "SUMMARY: 0 " in result.stdout
    assert "skipped" not in result.stdout
