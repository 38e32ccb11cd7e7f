"""Samples of 10 to 14 bits that are stored in 16."""

import cv2
import imagecodecs
import numpy as np
import pytest

from foveate.errors import UnsupportedMedia
from tests.support import odd_pictures as odd
from tests.support.decoded import shown
from tests.support.pictures import assert_close, card, encoded

RGB = np.asarray(card())
PICTURES = {"grey": RGB[..., :1], "colour": RGB}
each_picture = pytest.mark.parametrize("picture", PICTURES.values(), ids=PICTURES)


def deep(picture, bits):
    return np.uint16(np.round(picture / 255 * (2**bits - 1)))


def png(samples, bits=None):
    order = [2, 1, 0, 3][: samples.shape[2]] if samples.shape[2] > 1 else [0]
    data = cv2.imencode(".png", samples[..., order])[1].tobytes()
    stated = odd.png_chunk(b"sBIT", bytes([bits] * len(order))) if bits else b""
    return data[:33] + stated + data[33:]


def tiff(samples, bits=None):
    count = samples.shape[2]
    tags = [(281, "H", count, [2**bits - 1] * count)] if bits else []
    return odd.tiff(samples, extratags=tags, compression="lzw")


def netpbm(samples, bits=None):
    head = f"P{5 if samples.shape[2] == 1 else 6} 192 128 {2 ** (bits or 16) - 1}\n"
    return head.encode() + samples.astype(">u2").tobytes()


def jxl(samples, bits=None):
    return imagecodecs.jpegxl_encode(samples.squeeze(), lossless=True, effort=1, bitspersample=bits)


each_format = pytest.mark.parametrize("write", [png, tiff, netpbm, jxl])


@each_picture
@each_format
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_the_depth_that_a_file_states_is_honoured(write, picture, bits):
    assert_close(shown(write(deep(picture, bits), bits)), picture, 0)


@each_picture
@pytest.mark.parametrize("write", [png, tiff])
def test_samples_that_pass_the_stated_depth_have_been_scaled_already(write, picture):
    assert_close(shown(write(deep(picture, 16), 12)), picture, 0)


@each_picture
@each_format
@pytest.mark.parametrize("bits", [12, 13, 14])
def test_a_file_that_says_nothing_needs_the_option(write, picture, bits):
    data = write(deep(picture, bits))
    with pytest.raises(UnsupportedMedia, match="`bits`"):
        shown(data)
    assert_close(shown(data, bits=bits), picture, 0)
    assert_close(shown(data, bits=16), picture / 2 ** (16 - bits), 1)


FAULTS = {
    "one hot pixel": np.s_[5, 7],
    "a cluster": np.s_[:2, :2],
    "scattered ones": np.s_[3::20, 3::20],
    "a stuck column": np.s_[:, 40],
}


def with_hot(samples, where):
    samples = samples.copy()
    samples[where] = 65535
    return samples


@each_picture
@each_format
@pytest.mark.parametrize("fault", FAULTS)
def test_hot_pixels_do_not_pass_for_the_pictures_white(write, picture, fault):
    samples = deep(picture, 12)
    data = write(with_hot(samples, FAULTS[fault]))
    with pytest.raises(UnsupportedMedia, match=f"reach only {samples.max()}"):
        shown(data)
    assert_close(np.median(shown(data, bits=12) - picture), 0, 0)


@pytest.mark.parametrize("write", [png, tiff])
def test_hot_pixels_do_not_overrule_a_stated_depth(write):
    assert_close(shown(write(with_hot(deep(RGB, 12), np.s_[0, 0]), 12))[1:], RGB[1:], 0)


@pytest.mark.parametrize("kind", [np.int32, np.float32])
def test_hot_pixels_do_not_give_a_range_to_a_type_that_has_none(kind):
    with pytest.raises(UnsupportedMedia, match="`bits`"):
        shown(odd.tiff(kind(with_hot(deep(RGB, 12), np.s_[0, 0]))))


@each_format
@pytest.mark.parametrize(("side", "noise"), [(3, 300), (8, 300), (1, 1)])
def test_a_small_bright_object_on_black_needs_no_option(write, side, noise):
    samples = np.random.default_rng(0).integers(0, noise, (128, 192, 1), np.uint16)
    samples[50 : 50 + side, 70 : 70 + side] = 40_000
    assert_close(shown(write(samples)), samples / 257, 0.5)


@each_format
def test_the_option_wins_over_the_file(write):
    assert_close(shown(write(deep(RGB, 10), 12), bits=10), RGB, 0)


@each_format
@pytest.mark.parametrize("level", [0, 514])
def test_a_blank_picture_needs_no_option(write, level):
    assert_close(shown(write(np.full(RGB.shape, level, np.uint16))), level / 257, 0)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM", "JPEG"])
def test_the_option_leaves_8_bit_samples_alone(format):
    data = encoded(card(), format)
    assert_close(shown(data, bits=12), shown(data), 0)


@pytest.mark.parametrize("kind", [np.int16, np.uint32, np.float32])
def test_the_option_also_gives_white_for_a_type_with_no_agreed_range(kind):
    assert_close(shown(odd.tiff(kind(deep(RGB, 12))), bits=12), RGB, 0)


@pytest.mark.parametrize("opaque", [4095, 65535])
def test_an_opacity_may_have_either_depth(opaque):
    samples = np.dstack([deep(RGB, 12), np.full(RGB.shape[:2], opaque * 0.4, np.uint16)])
    assert_close(shown(png(samples), bits=12), RGB * 0.4 + 255 * 0.6, 1)
