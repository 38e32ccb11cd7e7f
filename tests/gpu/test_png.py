import pytest

from bench import png_files, png_fuzz
from tests.png import cases
from tests.support.pictures import needs_data


@pytest.fixture
def decode():
    return png_fuzz.on_the_gpu()


@pytest.mark.parametrize("kind", cases.TAKEN)
def test_pixels_equal_the_cpus(decode, kind):
    files = cases.TAKEN[kind]()
    cases.assert_as_the_cpu(files, decode(files))


def test_large_pictures_equal_the_cpus_beside_small_ones(decode):
    files = [png_files.generated(2448, 2048), cases.GOOD, png_files.saved(png_files.screenshot())]
    cases.assert_as_the_cpu(files, decode(files))


@pytest.mark.parametrize("fault", cases.DECLINED)
def test_a_file_is_declined_alone(decode, fault):
    cases.check_declined_alone(decode, fault)


@needs_data
def test_pngsuite_equals_the_cpus(decode):
    cases.check_pngsuite(decode)


def test_mutated_files_are_declined_or_right(decode):
    assert png_fuzz.fuzz(decode, 3000, 120).keys() == {"good", "declined", "as the CPU"}
