"""JPEG XL. The tests of depth, modes and high dynamic range cover it too."""

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from foveate.errors import ImageTooLarge, RequestError, TruncatedImage
from foveate.images.decode import decode_regions, read_rgb_profile, read_size
from foveate.images.geometry import Box
from tests.support.decoded import rgb_of, shown
from tests.support.models import seen
from tests.support.odd_pictures import cjxl
from tests.support.pictures import CORNERS, assert_close, card, encoded, texture, turned
from tests.support.server import problem

NOISE = texture(67, 45)
FILES = [imagecodecs.jpegxl_encode(NOISE, lossless=True, usecontainer=each) for each in (0, 1)]
FILES = [bytes(each) for each in FILES]


def corners(data):
    return shown(data)[32::64, 48::96].reshape(4, 3)


@pytest.mark.parametrize("data", FILES, ids=["bare", "in a container"])
def test_a_lossless_file_gives_its_pixels_and_a_cut_one_is_noticed(data):
    np.testing.assert_array_equal(shown(data), NOISE)
    for length in (12, 45, len(data) // 2, len(data) - 1):
        with pytest.raises(TruncatedImage):
            shown(data[:length])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_floating_point_samples(dtype):
    assert_close(shown(imagecodecs.jpegxl_encode(dtype(NOISE / 255), lossless=True)), NOISE, 0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_once(orientation):
    data = bytes(imagecodecs.jpegxl_encode_jpeg(turned(card(), orientation)))
    assert_close(corners(data), CORNERS)
    (region,) = decode_regions(data, "JXL", [Box(100, 10, 180, 50)])
    assert_close(rgb_of(region), CORNERS[1])


def test_an_animation_gives_its_first_frame():
    frames = np.stack([NOISE, 255 - NOISE])
    np.testing.assert_array_equal(shown(imagecodecs.jpegxl_encode(frames, lossless=True)), NOISE)


def unnamed_profile():
    """sRGB with a red that libjxl has no name for, so that it must store the profile."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    curve = profile.index(b"para")
    profile[curve + 12 : curve + 16] = round(2.3 * 65536).to_bytes(4)
    return bytes(profile)


def test_a_lossy_file_with_a_colour_profile_is_not_dark():
    assert_close(corners(cjxl(encoded(card(), "PNG", icc_profile=unnamed_profile()))), CORNERS)


def test_a_lossless_files_profile_is_passed_on():
    data = cjxl(encoded(card(), "PNG", icc_profile=(profile := unnamed_profile())), "-d", "0")
    assert_close(corners(data), CORNERS, 0)
    assert read_rgb_profile(data, "JXL") == profile


def layers(count, size):
    """An animation whose frames last no time, which JPEG XL takes for layers of one picture."""
    frames = [Image.new("L", size, 255 - level) for level in range(count)]
    return encoded(frames[0], "GIF", save_all=True, append_images=frames[1:])


def test_layers_are_merged_and_limited():
    assert_close(shown(cjxl(layers(3, (8, 8)))), 253, 0)
    with pytest.raises(ImageTooLarge, match="64 layers"):
        read_size(cjxl(layers(65, (8, 8))), "JXL")
    with pytest.raises(ImageTooLarge, match="must be decoded"):
        read_size(cjxl(layers(20, (1024, 1024)), "-e", "1"), "JXL")


@given(st.sampled_from(FILES), st.dictionaries(st.integers(2, 80), st.integers(0, 255), max_size=3))
def test_a_damaged_header_is_refused_or_has_the_size_that_is_decoded(whole, damage):
    data = bytes(damage.get(position, byte) for position, byte in enumerate(whole))
    try:
        if max(size := read_size(data, "JXL")) < 2000:
            assert sorted(shown(data).shape[:2]) == sorted(size)
    except RequestError:
        assert data != whole


def test_the_service_takes_it_within_its_limit(start):
    server = start(env={"FOVEATE_MAX_MEGAPIXELS": "1"})
    assert_close(seen(server, bytes(imagecodecs.jpegxl_encode(np.asarray(card())))), CORNERS)
    large = imagecodecs.jpegxl_encode(np.zeros((1001, 1000), np.uint8), lossless=True, effort=1)
    assert problem(server.classify(bytes(large))) == (413, "image_too_large")
