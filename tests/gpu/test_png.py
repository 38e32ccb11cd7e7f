"""Runs the tests of the PNG kernels again, on the GPU."""

import pytest

from bench import png_files, png_fuzz
from tests.png import cases
from tests.png.test_kernels import (  # noqa: F401
    test_a_file_is_declined_alone,
    test_mutated_files_are_declined_or_right,
    test_pixels_equal_the_cpus,
    test_pngsuite_equals_the_cpus,
)


@pytest.fixture
def decode():
    return png_fuzz.on_the_gpu()


def test_large_pictures_equal_the_cpus_beside_small_ones(decode):
    files = [png_files.generated(2448, 2048), cases.GOOD, png_files.saved(png_files.screenshot())]
    cases.assert_as_the_cpu(files, decode(files))
