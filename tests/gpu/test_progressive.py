"""The progressive decoder. tests/jpeg/ runs the same cases through it on the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bench import jpeg_files, jpeg_fuzz, jpeg_scripts
from foveate.backends.cuda.decoders.jpeg import program
from tests.jpeg.cases import assert_as_pillow
from tests.jpeg.progressive_cases import DECLINED, GOOD, TAKEN, encode
from tests.support.pictures import needs_data


@pytest.fixture
def device(cupy):
    from bench import jpeg_device

    return jpeg_device


@pytest.fixture
def decode(device):
    return device.DeviceDecoder(progressive=True)


@pytest.mark.parametrize("kind", TAKEN)
def test_pixels_equal_pillows(decode, kind):
    jpegs = TAKEN[kind]()
    assert_as_pillow(jpegs, decode(jpegs))


@pytest.mark.parametrize("fault", DECLINED)
def test_a_file_is_declined_alone(decode, fault):
    bad = DECLINED[fault][0]()
    before, declined, after = decode([GOOD, bad, GOOD])
    assert declined is None
    assert decode([bad]) == [None]
    assert_as_pillow([GOOD] * 2, [before, after])


@needs_data
def test_photos_equal_pillows(decode):
    photos = [jpeg_files.as_progressive(photo) for photo in jpeg_files.photos()]
    assert_as_pillow(photos, decode(photos))


def test_a_batch_of_large_files(decode):
    large = encode(np.tile(jpeg_files.scene(512, 512), (8, 8, 1)))
    *results, declined, last = decode([large] * 6 + [large._replace(width=8), GOOD])
    assert declined is None
    assert_as_pillow([large, GOOD], [results[0], last])
    assert all(np.array_equal(pixels, results[0]) for pixels in results)


def test_more_readers_than_the_card_holds(cupy, decode):
    attributes = cupy.cuda.Device().attributes
    held = attributes["MultiProcessorCount"] * attributes["MaxBlocksPerMultiprocessor"]
    jpegs = jpeg_scripts.assorted(10, 128)
    results = decode(jpegs * (2 * held // (program.READERS * len(jpegs)) + 1))
    assert_as_pillow(jpegs, results[: len(jpegs)])
    assert all(map(np.array_equal, results, results[len(jpegs) :]))


def test_decoders_work_side_by_side(device):
    def check(seed):
        decode = device.DeviceDecoder(progressive=True)
        jpegs = jpeg_files.assorted(32, 400, seed, progressive=True)
        for _ in range(5):
            assert_as_pillow(jpegs, decode(jpegs))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(4)))


def test_mutated_files_are_declined_or_right(decode):
    outcomes = jpeg_fuzz.fuzz(decode, jpeg_fuzz.progressive_files(scripts=30), 3000, 24)
    assert outcomes.keys() == {"good", "declined", "as the CPU"}
