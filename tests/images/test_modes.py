"""Grey and colour, with and without an opacity, look the same at every depth."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import pytest

from foveate.images.readers.base import Reader
from tests.support.decoded import shown

SIDE = 64
RAMP = np.tile(np.linspace(0, 1, SIDE), (SIDE, 1))
PLANES = {"L": RAMP, "R": RAMP, "G": 1 - RAMP, "B": RAMP / 2, "A": RAMP.T}


def whole(levels, bits):
    return np.round(levels * (2**bits - 1)).astype(np.uint16 if bits > 8 else np.uint8)


def heic(levels, mode, bits, monkeypatch):
    monkeypatch.setattr(pillow_heif.options, "SAVE_HDR_TO_12_BIT", bits == 12)
    mode, samples = (f"{mode};16", whole(levels, 16)) if bits > 8 else (mode, whole(levels, 8))
    pillow_heif.encode(mode, (SIDE, SIDE), samples.tobytes(), file := io.BytesIO(), quality=90)
    return file.getvalue()


def avif(levels, mode, bits, monkeypatch):
    return imagecodecs.avif_encode(whole(levels, bits).squeeze(), 90, speed=10, bitspersample=bits)


def jxl(levels, mode, bits, monkeypatch):
    return imagecodecs.jpegxl_encode(whole(levels, bits).squeeze(), 98, bitspersample=bits)


def png_cut_in_its_last_chunk(levels, mode, bits, monkeypatch):
    return imagecodecs.png_encode(whole(levels, bits).squeeze())[:-5]


DEPTHS = {
    heic: (8, 10, 12),
    avif: (8, 10, 12),
    jxl: (8, 10, 16),
    png_cut_in_its_last_chunk: (8, 16),
}


@pytest.mark.parametrize("huge", [False, True])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize(("write", "bits"), [(w, bits) for w in DEPTHS for bits in DEPTHS[w]])
def test_a_picture_is_seen_as_it_was_written(write, bits, mode, huge, monkeypatch):
    monkeypatch.setattr(Reader, "_is_huge", huge)  # a huge picture gets other decoders
    data = write(np.dstack([PLANES[name] for name in mode]), mode, bits, monkeypatch)
    colours = np.dstack([PLANES[name] for name in mode.rstrip("A")])
    opacity = np.atleast_3d(PLANES["A"]) if "A" in mode else 1
    on_white = 255 * (colours * opacity + 1 - opacity)
    assert np.abs(shown(bytes(data)) - on_white).mean() < 3
