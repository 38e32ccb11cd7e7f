"""Pictures of high dynamic range look as they do on an ordinary screen."""

import io
import struct

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from foveate.images.decode import read_rgb_profile
from tests.support import odd_pictures as odd
from tests.support.decoded import shown
from tests.support.pictures import CORNERS, assert_close, card, encoded

UNSTATED, PQ, HLG = 2, 16, 18
BT2020, DISPLAY_P3 = 9, 12
FROM_SRGB = {
    BT2020: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    DISPLAY_P3: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}
COLOURS = np.array([*CORNERS[:3], (255, 255, 255)])
PALE = COLOURS // 2 + 100  # eight bits of PQ are too coarse for deep colours


def linear(colours):
    return ((np.asarray(card(corners=colours)) / 255 + 0.055) / 1.055) ** 2.4


def coded(light, transfer, primaries=BT2020):
    """By ITU-R BT.2100, with white at 203 cd/m²."""
    nits = 203 * light @ np.transpose(FROM_SRGB[primaries])
    if transfer == PQ:
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luminance = nits @ [0.2627, 0.6780, 0.0593] / 1000
    scene = nits / 1000 * luminance[..., None] ** (-0.2 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def avif(signal, transfer, primaries=BT2020, bits=10):
    levels = np.round(signal * (2**bits - 1)).astype("u2" if bits > 8 else "u1")
    coding = {"primaries": primaries, "transfer": transfer, "matrix": 9}
    return imagecodecs.avif_encode(levels, 99, speed=10, bitspersample=bits, **coding)


def heic(signal, transfer, primaries=BT2020, **options):
    mode = "RGB;16" if signal.shape[2] == 3 else "RGBA;16"
    picture = pillow_heif.from_bytes(mode, signal.shape[1::-1], np.uint16(signal * 65535).tobytes())
    coding = {"color_primaries": primaries, "transfer_characteristics": transfer}
    picture.info.update(options)
    picture.save(file := io.BytesIO(), quality=100, matrix_coefficients=9, **coding)
    return file.getvalue()


def with_coding(data, transfer, primaries=BT2020, full_range=True):
    chunk = odd.png_chunk(b"cICP", bytes([primaries, transfer, 0, full_range]))
    return data[:33] + chunk + data[33:]


def png(signal, transfer, primaries=BT2020, full_range=True):
    order = [2, 1, 0, 3][: signal.shape[2]]
    data = cv2.imencode(".png", np.uint16(signal[..., order] * 65535))[1].tobytes()
    return with_coding(data, transfer, primaries, full_range)


def narrow_png(signal, transfer, primaries=BT2020):
    stored = signal.copy()
    stored[..., :3] = (16 + 219 * signal[..., :3]) / 256  # an opacity always has the full range
    return png(stored, transfer, primaries, full_range=False)


def jxl(signal, transfer, primaries=BT2020):
    curve, colours = (
        {PQ: "PeQ", HLG: "HLG"}[transfer],
        {BT2020: "202", DISPLAY_P3: "DCI"}[primaries],
    )
    height, width, channels = signal.shape
    head = f"P7\nWIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL 65535\n"
    head += f"TUPLTYPE {'RGB_ALPHA' if channels == 4 else 'RGB'}\nENDHDR\n"
    pam = head.encode() + (signal * 65535).astype(">u2").tobytes()
    return odd.cjxl(pam, "-d", "0.1", "-x", f"color_space=RGB_D65_{colours}_Rel_{curve}")


def icc_profile(transfer):
    head = bytes(16) + b"RGB " + bytes(108) + struct.pack(">I4sII", 1, b"cicp", 144, 12)
    return head + b"cicp" + bytes([0, 0, 0, 0, BT2020, transfer, 0, 1])


def corners(data, bits=None):
    return shown(data, bits)[32::64, 48::96].reshape(4, 3)


@pytest.mark.parametrize("write", [avif, heic, png, narrow_png, jxl])
@pytest.mark.parametrize(("transfer", "primaries"), [(PQ, BT2020), (HLG, BT2020), (PQ, DISPLAY_P3)])
def test_ordinary_colours_come_back(write, transfer, primaries):
    data = write(coded(linear(COLOURS), transfer, primaries), transfer, primaries)
    assert_close(corners(data), COLOURS, 6)
    assert_close(corners(data, bits=12), corners(data), 0)


@pytest.mark.parametrize("bits", [8, 12])
def test_other_depths(bits):
    assert_close(corners(avif(coded(linear(PALE), PQ), PQ, bits=bits)), PALE, 6)


@pytest.mark.parametrize("write", [avif, heic, png, narrow_png, jxl])
def test_transparency_goes_on_white(write):
    signal = np.dstack([coded(linear(COLOURS), PQ), np.full((128, 192), 0.4)])
    assert_close(corners(write(signal, PQ)), COLOURS * 0.4 + 255 * 0.6, 4)


def test_highlights_stay_apart_and_leave_the_middle_tones_alone():
    light = np.kron([[0.18, 1], [2, 5]], np.ones((64, 96)))[..., None].repeat(3, axis=2)
    middle, paper, bright, brightest = corners(png(coded(light, PQ), PQ))[:, 1]
    assert (middle, brightest) == (118, 255)
    assert 235 < paper < bright < brightest


def test_an_icc_profile_may_say_so_and_is_then_not_passed_on():
    data = heic(coded(linear(COLOURS), PQ), UNSTATED, icc_profile=icc_profile(PQ))
    assert_close(corners(data), COLOURS, 6)
    assert read_rgb_profile(data, "HEIF") is None


def test_an_icc_profile_does_not_hide_the_box_that_says_so():
    stored = Image.fromarray(np.uint8(coded(linear(PALE), PQ) * 255 + 0.5))
    head, tail = encoded(stored, "AVIF", icc_profile=icc_profile(UNSTATED)).split(b"nclx")
    data = head + b"nclx" + struct.pack(">HH", BT2020, PQ) + tail[4:]
    assert_close(corners(data), PALE)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_an_ordinary_png_may_have_videos_narrow_range(mode):
    stored = Image.fromarray(np.uint8([[0, 16, 89, 235, 255]])).convert(mode)
    data = with_coding(encoded(stored, "PNG"), transfer=1, primaries=1, full_range=False)
    assert shown(data)[0, :, 1].tolist() == [0, 0, 85, 255, 255]
