"""The progressive decoder's kernels on the CPU, where a stray read or write ends the test."""

import pytest

from bench import jpeg_files, jpeg_fuzz
from foveate.backends.cuda.decoders.jpeg import program
from tests.jpeg.cases import assert_as_pillow
from tests.jpeg.progressive_cases import DECLINED, GOOD, TAKEN
from tests.support.pictures import DATA, needs_data


@pytest.fixture(scope="module")
def decode(build):
    return build(program.PROGRESSIVE)


@pytest.mark.parametrize("kind", TAKEN)
def test_pixels_equal_pillows(decode, kind):
    jpegs = TAKEN[kind]()
    assert_as_pillow(jpegs, decode(jpegs))


@pytest.mark.parametrize("fault", DECLINED)
def test_a_file_is_declined_alone(decode, fault):
    make, reason = DECLINED[fault]
    before, status, after = decode([GOOD, make(), GOOD])
    assert isinstance(status, str)
    assert status == reason
    assert_as_pillow([GOOD] * 2, [before, after])


@needs_data
def test_public_files_equal_pillows(decode):
    jpegs = [jpeg_files.as_progressive(photo) for photo in jpeg_files.photos()[::40]]
    jpegs.append(jpeg_files.Jpeg.of((DATA / "formats/pillow/app13-multiple.jpg").read_bytes()))
    assert_as_pillow(jpegs, decode(jpegs))


def test_mutated_files_are_declined_or_right(decode):
    outcomes = jpeg_fuzz.fuzz(decode, jpeg_fuzz.progressive_files(scripts=30), 2000, 500)
    assert outcomes.keys() == {"good", "declined", "as the CPU"}
