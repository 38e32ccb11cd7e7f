"""The kinds of BMP that Pillow reads too slowly, or not at all."""

import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveate.errors import CorruptImage, TruncatedImage
from tests.support import odd_pictures as odd
from tests.support.decoded import shown
from tests.support.pictures import assert_close, texture

PALETTE = texture(16, 1)[0]
END_OF_ROW, END = b"\0\0", b"\0\1"
colours = st.integers(0, 15)


def packed(indices, depth):
    if depth == 4:
        pairs = zip(indices[::2], [*indices[1::2], 0], strict=False)
        indices = [first << 4 | second for first, second in pairs]
    return bytes(indices)


@st.composite
def coded_row(draw, width, depth):
    """Runs and literal stretches that may stop short, or go on into the row's padding."""
    padded = width + -width % (32 // depth)
    end = draw(st.sampled_from([width, padded]) | st.integers(1, width))
    codes, x = b"", 0
    while x < end:
        count = draw(st.integers(1, min(255, end - x)))
        # Pillow would spill literals that go on into the padding.
        if count >= 3 and x + count <= width and draw(st.booleans()):
            literal = packed(draw(st.lists(colours, min_size=count, max_size=count)), depth)
            codes += bytes([0, count]) + literal + bytes(len(literal) % 2)
        else:
            codes += bytes([count]) + packed([draw(colours), draw(colours)], depth)[:1]
        x += count
    return codes + END_OF_ROW


@given(st.data(), st.integers(1, 40), st.integers(1, 5), st.sampled_from([4, 8]), st.booleans())
def test_run_length_coding_gives_pillows_pixels(draws, width, height, depth, is_grey):
    codes = b"".join(draws.draw(coded_row(width, depth)) for _ in range(height))
    palette = PALETTE[:, [0, 0, 0]] if is_grey else PALETTE
    data = odd.run_length_bmp((width, height), palette, codes + END, depth)
    np.testing.assert_array_equal(shown(data), Image.open(io.BytesIO(data)).convert("RGB"))


@pytest.mark.parametrize("padding", [b"\x3d%c\3\0", b"\x40%c"], ids=["own run", "longer run"])
def test_rows_that_are_coded_with_their_padding_as_imagemagick_codes_them(padding):
    codes = b"".join(padding % index + END_OF_ROW for index in range(16))
    assert_close(shown(odd.run_length_bmp((61, 16), PALETTE, codes + END)), PALETTE[::-1, None], 0)


@pytest.mark.parametrize(("depth", "run"), [(8, b"\2\5"), (4, b"\2\x55")])
def test_pixels_that_a_jump_or_an_early_end_leaves_out_have_the_first_colour(depth, run):
    codes = run + b"\0\2\1\1" + run + END
    indices = [[0, 0, 0, 0, 0], [0, 0, 0, 5, 5], [5, 5, 0, 0, 0]]
    assert_close(shown(odd.run_length_bmp((5, 3), PALETTE, codes, depth)), PALETTE[indices], 0)


def test_rows_that_never_end_are_not_shown_askew():
    with pytest.raises(CorruptImage):
        shown(odd.run_length_bmp((40, 40), PALETTE, b"\1\5\1\6" * 800 + END))


@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize(
    ("depth", "masks", "pixel", "colour"),
    [
        (16, (0xF00, 0xF0, 0xF, 0), 0x0F80, (255, 136, 0)),
        (16, (0xF00, 0xF0, 0xF, 0xF000), 0x6F00, (255, 153, 153)),
        (32, (0x3FF << 20, 0x3FF << 10, 0x3FF, 0), 1023 << 20 | 341, (255, 0, 85)),
    ],
)
def test_bit_masks_of_any_layout(depth, masks, pixel, colour, upside_down):
    rows = [(each.to_bytes(depth // 8, "little") * 3).ljust(depth // 4 + 4) for each in (pixel, 0)]
    body = b"".join(rows if upside_down else rows[::-1])
    size = (3, -2 if upside_down else 2)
    data = odd.bmp(size, depth, 3, struct.pack("<4I", *masks), body, header_size=56)
    assert_close(shown(data)[0], colour, 0)
    with pytest.raises(TruncatedImage):
        shown(data[:-4])
