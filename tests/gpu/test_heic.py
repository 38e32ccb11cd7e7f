import pytest

from bench import fuzzing, heic_files, heic_fuzz
from tests.heic import cases
from tests.support.pictures import DATA, needs_data


@pytest.fixture
def decode():
    return heic_fuzz.on_the_gpu()


@pytest.mark.parametrize("kind", cases.TAKEN_ON_A_GPU)
def test_pixels_are_within_one_level_of_the_cpus(decode, kind):
    requests = cases.TAKEN_ON_A_GPU[kind]()
    cases.assert_as_the_cpu(requests, decode(requests))


@needs_data
def test_an_iphones_photo_is_within_one_level_of_the_cpus(decode):
    requests = [((DATA / "formats/heic/arrow.heic").read_bytes(), None)]
    cases.assert_as_the_cpu(requests, decode(requests))


@pytest.mark.parametrize("make_tile", [cases.half_a_frame, cases.another_size_than_stated])
def test_a_damaged_tile_is_declined_alone(decode, make_tile):
    good, bad = (cases.grid(), None), (heic_files.as_grid([make_tile()], (256, 256)), None)
    assert heic_files.claim(*bad)
    before, declined, after = decode([good, bad, good])
    assert declined is None
    cases.assert_as_the_cpu([good, good], [before, after])


def test_a_mutated_file_never_depends_on_the_one_before(decode):
    outcomes = heic_fuzz.fuzz(decode, 400, 50)
    assert outcomes.keys() >= {"good", "declined", "as the CPU"}
    assert not fuzzing.report(outcomes)
