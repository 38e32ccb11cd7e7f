"""The WebP decoder's kernels on the CPU, where a stray read or write ends the test."""

import random

import numpy as np
import pytest

from bench import webp_files, webp_fuzz
from foveate.backends.cuda.decoders.webp.program import PROGRAM
from tests.support.kernels import HostDecoder, assert_compiles_for_a_t4
from tests.webp import cases


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    decoder = HostDecoder(PROGRAM, tmp_path_factory.mktemp("webp"))
    return lambda files: decoder([webp_files.claim(file) for file in files])


def assert_as_the_cpu(files, results):
    for index, (file, pixels) in enumerate(zip(files, results, strict=True)):
        assert pixels is not None, f"file {index} was declined"
        assert np.array_equal(pixels, webp_files.cpu_bgr(file)), f"file {index} differs"


class TestKernels:
    """tests/gpu/test_webp.py runs these again, with a `decode` of its own."""

    @pytest.mark.parametrize("kind", cases.TAKEN)
    def test_pixels_equal_the_cpus(self, decode, kind):
        files = cases.TAKEN[kind]()
        assert_as_the_cpu(files, decode(files))

    def test_settings_that_no_encoder_writes_give_the_cpus_pixels(self, decode):
        """A few of these files end early or have huge coefficients, and are declined."""
        rng = random.Random(0)
        sizes = [(rng.randint(1, 70), rng.randint(1, 150)) for _ in range(500)]
        files = [webp_files.of_random_bytes(*size, rng) for size in sizes]
        taken = [pair for pair in zip(files, decode(files), strict=True) if pair[1] is not None]
        assert len(taken) > 480
        assert_as_the_cpu(*zip(*taken, strict=True))

    @pytest.mark.parametrize("fault", cases.DECLINED)
    def test_a_file_is_declined_alone(self, decode, fault):
        file = cases.with_frame(cases.DECLINED[fault])
        assert webp_files.claim(file)
        before, declined, after = decode([cases.GOOD, file, cases.GOOD])
        assert declined is None
        assert_as_the_cpu([cases.GOOD] * 2, [before, after])

    def test_mutated_files_are_declined_or_right(self, decode):
        assert webp_fuzz.fuzz(decode, 2000, 500).keys() == {"good", "declined", "as the CPU"}


def test_the_kernels_compile_for_a_t4():
    assert_compiles_for_a_t4(PROGRAM)
