import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer"
)


def _assert_clean(tool, *module):
    command = [sys.executable, "-m", *module]
    result = subprocess.run(
        ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", *command],
        env={name: value for name, value in os.environ.items() if "PYTEST" not in name},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-3000:]
    assert "SUMMARY: 0 " in result.stdout
    assert "skipped" not in result.stdout


@pytest.mark.parametrize(
    ("tool", "file"),
    [
        ("memcheck", "test_preprocess.py"),
        ("memcheck", "test_instance_norm.py"),
        ("racecheck", "test_instance_norm.py"),
        ("memcheck", "test_convolution.py"),
        ("racecheck", "test_convolution.py"),
        ("memcheck", "test_styles.py"),
    ],
)
def test_kernels_are_clean(tool, file):
    _assert_clean(
        tool,
        "pytest",
        "-q",
        Path(__file__).with_name(file),
        "-k",
        "not (mosaic or largest or service)",
    )


@pytest.mark.parametrize(
    ("tool", "command"),
    [
        ("memcheck", "jpeg_fuzz --progressive --count 2400"),
        ("racecheck", "jpeg_fuzz --progressive --count 60"),
        ("memcheck", "png_fuzz --count 2400"),  # no racecheck: expand.cu races on purpose
        ("memcheck", "webp_fuzz --count 2400"),
        ("racecheck", "webp_fuzz --count 30"),
        ("memcheck", "heic_fuzz --count 120"),
    ],
)
def test_the_decoders_are_clean_on_mutated_files(tool, command):
    _assert_clean(tool, *f"bench.{command}".split())
