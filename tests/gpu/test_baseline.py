"""The baseline decoder on CUDA cores. tests/jpeg/ runs the same cases through it on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bench import jpeg_files, jpeg_fuzz
from foveate.backends.cuda.decoders.jpeg import program
from tests.jpeg import cases
from tests.support.pictures import DATA, needs_data


@pytest.fixture
def device(cupy):
    from bench import jpeg_device

    return jpeg_device


@pytest.fixture
def decode(device):
    return device.DeviceDecoder()


@pytest.mark.parametrize("kind", cases.TAKEN)
def test_pixels_equal_pillows(decode, kind):
    jpegs = cases.TAKEN[kind]()
    cases.assert_as_pillow(jpegs, decode(jpegs))


@pytest.mark.parametrize("fault", cases.DECLINED)
def test_a_file_is_declined_alone(decode, fault):
    bad = cases.DECLINED[fault][0]()
    before, declined, after = decode([cases.GOOD, bad, cases.GOOD])
    assert declined is None
    assert decode([bad]) == [None]
    cases.assert_as_pillow([cases.GOOD] * 2, [before, after])


@needs_data
def test_public_files_equal_pillows(decode):
    photos = jpeg_files.photos()
    cases.assert_as_pillow(photos, decode(photos))
    cases.assert_most_as_pillow(decode, DATA.glob("formats/**/*.jpg"))


def test_a_batch_of_large_files(decode):
    large = jpeg_files.encode(np.tile(jpeg_files.scene(512, 512), (8, 8, 1)), quality=95)
    count = 6
    *results, declined, last = decode([large] * count + [large._replace(width=8), cases.GOOD])
    assert declined is None
    cases.assert_as_pillow([large, cases.GOOD], [results[0], last])
    assert all(np.array_equal(pixels, results[0]) for pixels in results)


@pytest.mark.parametrize("decoder", [program.BASELINE, program.PROGRESSIVE])
def test_two_tiles_fit_a_t4s_shared_memory(cupy, decoder):
    paint = cupy.RawModule(code=decoder.source(), options=program.OPTIONS).get_function("paint")
    assert 2 * paint.shared_size_bytes <= 64 << 10


def test_decoders_work_side_by_side(device):
    def check(seed):
        decode, jpegs = device.DeviceDecoder(), jpeg_files.assorted(32, 400, seed)
        for _ in range(5):
            cases.assert_as_pillow(jpegs, decode(jpegs))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(4)))


def test_mutated_files_are_declined_or_right(decode):
    outcomes = jpeg_fuzz.fuzz(decode, jpeg_fuzz.baseline_files(), 3000, 24)
    assert outcomes.keys() == {"good", "declined", "as the CPU"}
