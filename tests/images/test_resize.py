import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from foveate.images.geometry import centre_crop
from foveate.images.resize import resample, upright
from tests.support.pictures import stored_for, texture
from tests.support.resampling import FILTERS, SIZES, assert_resampled, windows


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_equals_resizing_in_full_and_cropping(size, filter):
    pixels = texture(*size)
    for window in windows(size):
        assert_resampled(resample(pixels, window, filter), pixels, window, filter)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_upright(orientation):
    pixels = texture(5, 3)
    stored = np.asarray(stored_for(Image.fromarray(pixels), orientation))
    assert np.array_equal(upright(stored, orientation), pixels)


@pytest.mark.parametrize("filter", FILTERS)
def test_a_strip_is_never_resized_in_full(filter):
    strip = np.full((1, 4_000_000, 3), 90, np.uint8)  # 786 GB at a short side of 256
    assert (resample(strip, centre_crop((4_000_000, 1), 256, (224, 224)), filter) == 90).all()


@given(st.integers(1, 3000), st.integers(1, 500))
@example(320, 48)
def test_nearest_takes_pillows_pixel_where_a_centre_lies_between_two(side, resized):
    pixels = texture(side, 1)
    window = centre_crop((side, 1), (resized, 1), (resized, 1))
    assert_resampled(resample(pixels, window, "nearest"), pixels, window, "nearest", levels=0)
