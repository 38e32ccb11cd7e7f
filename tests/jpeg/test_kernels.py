"""The baseline decoder's kernels on the CPU, where a stray read or write ends the test."""

import pytest

from bench import jpeg_files, jpeg_fuzz
from foveate.backends.cuda.decoders.jpeg import program
from tests.jpeg import cases
from tests.support.pictures import DATA, needs_data


@pytest.fixture(scope="module")
def decode(build):
    return build(program.BASELINE)


@pytest.mark.parametrize("kind", cases.TAKEN)
def test_pixels_equal_pillows(decode, kind):
    jpegs = cases.TAKEN[kind]()
    cases.assert_as_pillow(jpegs, decode(jpegs))


@pytest.mark.parametrize("fault", cases.DECLINED)
def test_a_file_is_declined_alone(decode, fault):
    make, reason = cases.DECLINED[fault]
    before, status, after = decode([cases.GOOD, make(), cases.GOOD])
    assert isinstance(status, str)
    assert status == reason
    cases.assert_as_pillow([cases.GOOD] * 2, [before, after])


@needs_data
def test_public_files_equal_pillows(decode):
    photos = jpeg_files.photos()[::20]  # the GPU's test takes them all
    cases.assert_as_pillow(photos, decode(photos))
    cases.assert_most_as_pillow(decode, DATA.glob("formats/**/*.jpg"))


def test_mutated_files_are_declined_or_right(decode):
    outcomes = jpeg_fuzz.fuzz(decode, jpeg_fuzz.baseline_files(), 3000, 500)
    assert outcomes.keys() == {"good", "declined", "as the CPU"}
