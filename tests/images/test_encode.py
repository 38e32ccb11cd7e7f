import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from foveate.images import encode
from tests.support.pictures import texture


@pytest.mark.parametrize("size", [(1920, 1080), (2047, 2045), (101, 4096), (4096, 87)])
def test_a_jpeg_made_in_strips_has_the_pixels_of_one_made_whole(monkeypatch, size):
    bgr = texture(*size)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    in_strips = encode.encode(bgr, "jpeg", profile)
    monkeypatch.setattr(encode, "_STRIP_PIXELS", 10**9)
    whole = encode.encode(bgr, "jpeg", profile)
    assert in_strips != whole
    np.testing.assert_array_equal(*(Image.open(io.BytesIO(data)) for data in (in_strips, whole)))
    assert Image.open(io.BytesIO(in_strips)).info["icc_profile"] == profile
