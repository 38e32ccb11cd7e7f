"""A box of a huge picture is cut out before anything is shrunk."""

import asyncio
import subprocess
import sys
from contextlib import aclosing

import numpy as np
import pytest
from PIL import Image

from foveate.errors import BadParameter
from foveate.images.decode import decode_regions
from foveate.images.formats import identify
from foveate.images.geometry import Box
from foveate.images.readers import base
from foveate.serving import decoding
from foveate.serving.decoding import FrontEndDecoder
from foveate.settings import Settings
from tests.support import odd_pictures as odd
from tests.support.decoded import rgb_of, shown
from tests.support.pictures import card, encoded, stored_for, texture, turned

NOISE = Image.fromarray(texture(96, 64))
BOX = Box(7, 11, 50, 31)


@pytest.fixture
def all_are_huge(monkeypatch):
    """After this, a test's pictures take the ways that a huge one takes."""
    return lambda: monkeypatch.setattr(base, "MAX_PIXELS", 1000)


def cut(data, *boxes):
    return list(decode_regions(data, identify(data), boxes))


def turned_any_way(kind, orientation):
    if kind == "planar TIFF":
        samples, tag = np.asarray(stored_for(NOISE, orientation)), (0x0112, "H", 1, orientation)
        return odd.tiff(samples, planarconfig="separate", extratags=[tag])
    if kind.startswith("cropped"):
        return odd.cropped(kind.split()[1], orientation)
    return turned(NOISE, orientation, kind)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF", "planar TIFF", "cropped AVIF", "cropped HEIF"]
)
def test_a_box_has_the_upright_pictures_own_pixels(all_are_huge, kind, orientation):
    data = turned_any_way(kind, orientation)
    whole = shown(data)
    all_are_huge()
    height, width = whole.shape[:2]
    middle = Box(width // 2 - 9, height // 2 - 5, width // 2 + 21, height // 2 + 15)
    for box, region in zip([BOX, middle], cut(data, BOX, middle), strict=True):
        expected = whole[box.top : box.bottom, box.left : box.right]
        np.testing.assert_array_equal(rgb_of(region), expected)
        assert (region.box, region.full_size) == (box, box.size)


def test_a_box_is_clipped_and_a_large_one_is_shrunk_like_a_file_of_its_own(all_are_huge):
    all_are_huge()
    (region,) = cut(encoded(NOISE, "PNG"), Box(30, -5, 500, 50))
    assert (region.box, region.full_size) == ((30, 0, 96, 50), (66, 50))
    assert (region.width, region.height) == (33, 25)
    np.testing.assert_array_equal(rgb_of(region), shown(encoded(NOISE.crop(region.box), "PNG")))


def test_a_box_outside_is_refused_before_any_is_given():
    with pytest.raises(BadParameter, match="96x64"):
        next(decode_regions(turned(NOISE, 6), "JPEG", [BOX, Box(0, 64, 10, 90)]))


@pytest.mark.parametrize(("seconds", "order"), [(99, "aab"), (0, "aba")])
def test_a_huge_pictures_boxes_keep_the_turn_only_for_a_while(
    tmp_path, monkeypatch, seconds, order
):
    monkeypatch.setattr(decoding, "_TURN_SECONDS", seconds)
    decoder, data = FrontEndDecoder(Settings(), tmp_path / "lock"), encoded(card(), "PNG")
    done = []

    async def boxes():
        async for region, _ in decoder.regions(data, "PNG", [BOX, BOX]):
            assert region.full_size == BOX.size
            done.append("a")

    async def whole():
        async with decoder.decoded(data, "PNG", 1 << 25):
            done.append("b")

    async def both():
        await asyncio.gather(boxes(), whole())

    asyncio.run(both())
    assert "".join(done) == order


def test_the_turn_for_huge_pictures_lasts_until_the_regions_are_closed(tmp_path):
    decoder, data = FrontEndDecoder(Settings(), tmp_path / "lock"), encoded(card(), "PNG")
    take_turn = "import fcntl; fcntl.lockf(open('lock', 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"

    async def take_one():
        async with aclosing(decoder.regions(data, "PNG", [BOX, BOX])) as regions:
            region, _ = await anext(regions)
            other = subprocess.run(
                [sys.executable, "-c", take_turn], cwd=tmp_path, capture_output=True
            )
            assert b"BlockingIOError" in other.stderr
        async with decoder.decoded(data, "PNG", 1 << 25) as (whole, _):
            return region.full_size, whole.full_size

    assert asyncio.run(asyncio.wait_for(take_one(), 30)) == (BOX.size, card().size)
