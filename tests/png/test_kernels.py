"""The PNG decoder's kernels on the CPU, where a stray read or write ends the test."""

import pytest

from bench import png_files, png_fuzz
from foveate.backends.cuda.decoders.png.program import PROGRAM
from tests.png import cases
from tests.support.kernels import HostDecoder, assert_compiles_for_a_t4
from tests.support.pictures import needs_data


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    decoder = HostDecoder(PROGRAM, tmp_path_factory.mktemp("png"))
    return lambda files: decoder([png_files.claim(file) for file in files])


@pytest.mark.parametrize("kind", cases.TAKEN)
def test_pixels_equal_the_cpus(decode, kind):
    files = cases.TAKEN[kind]()
    cases.assert_as_the_cpu(files, decode(files))


@pytest.mark.parametrize("fault", cases.DECLINED)
def test_a_file_is_declined_alone(decode, fault):
    cases.check_declined_alone(decode, fault)


@needs_data
def test_pngsuite_equals_the_cpus(decode):
    cases.check_pngsuite(decode)


def test_mutated_files_are_declined_or_right(decode):
    assert png_fuzz.fuzz(decode, 2000, 500).keys() == {"good", "declined", "as the CPU"}


def test_the_kernels_compile_for_a_t4():
    assert_compiles_for_a_t4(PROGRAM)
