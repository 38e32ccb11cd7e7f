"""The PNG decoder's kernels on the CPU, where a stray read or write ends the test."""

import pytest

from bench import png_files, png_fuzz
from foveate.backends.cuda.decoders.png.program import PROGRAM
from tests.png import cases
from tests.support.kernels import HostDecoder, assert_compiles_for_a_t4
from tests.support.pictures import DATA, needs_data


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
    file = cases.DECLINED[fault]()
    assert png_files.claim(file)
    before, declined, after = decode([cases.GOOD, file, cases.GOOD])
    assert declined is None
    cases.assert_as_the_cpu([cases.GOOD] * 2, [before, after])


@needs_data
def test_pngsuite_equals_the_cpus(decode):
    """A name tells of damage by an x, of interlacing by an i, and ends with the depth."""
    paths = sorted((DATA / "formats/pngsuite").glob("*.png"))
    files = {path.stem: path.read_bytes() for path in paths}
    results = dict(zip(files, decode(list(files.values())), strict=True))
    taken = [name for name in files if results[name] is not None]
    cases.assert_as_the_cpu([files[name] for name in taken], [results[name] for name in taken])
    sound = (name for name in files if name[0] != "x" and not name.endswith("16"))
    plain = {name for name in sound if not files[name][28]}  # the byte that tells of interlacing
    assert len(plain) > 50
    assert plain <= set(taken)


def test_mutated_files_are_declined_or_right(decode):
    assert png_fuzz.fuzz(decode, 2000, 500).keys() == {"good", "declined", "as the CPU"}


def test_the_kernels_compile_for_a_t4():
    assert_compiles_for_a_t4(PROGRAM)
