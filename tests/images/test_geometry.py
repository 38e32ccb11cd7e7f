import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.errors import BadParameter
from foveate.images.geometry import Box, Window, centre_crop, fit_and_pad

sizes = st.tuples(st.integers(1, 10**6), st.integers(1, 10**6))


def test_sides_and_offsets_round_as_the_libraries_do():
    assert centre_crop((500, 375), 256, (224, 224)) == Window(341, 256, 58, 16, 224, 224)
    assert centre_crop((500, 375), 235, (224, 224), "round") == Window(313, 235, 44, 6, 224, 224)


@given(sizes, st.integers(1, 512), st.integers(0, 100), st.sampled_from(["floor", "round"]))
def test_a_crop_is_central_and_inside(size, crop, margin, offset):
    window = centre_crop(size, crop + margin, (crop, crop), offset)
    assert min(window[:2]) == crop + margin
    for resized, start in zip(window[:2], window[2:4], strict=True):
        after = resized - start - crop
        assert min(start, after) >= 0
        assert abs(start - after) <= 1


@given(sizes, st.integers(1, 4096))
def test_a_style_is_padded_by_the_least_amount(size, max_side):
    window = fit_and_pad(size, max_side)
    assert max(window[:2]) == min(max(size), max_side)
    for side, padded in zip(window[:2], window[4:], strict=True):
        assert padded == min(n for n in range(max(8, side), side + 9) if n % 4 == 0)


@pytest.mark.parametrize(
    ("text", "box"),
    [
        ("10.6,-0.4,1.5e2,20.5", (11, 0, 150, 20)),
        ("1e-05, .7, 30., 40", (0, 1, 30, 40)),
        ("10.6,5,10.9,50", (10, 5, 11, 50)),
        ("0,0,1,1", (0, 0, 1, 1)),
    ],
)
def test_a_box_is_rounded_to_at_least_one_pixel(text, box):
    assert Box.parse(text) == box


@pytest.mark.parametrize(
    "text", ["0.1,0.2,0.8,1.01", "0,0,nan,9", "0,0,1e999,9", "0,0,1000000000,9", "5.4,0,5.2,9"]
)
def test_shares_and_empty_or_endless_boxes_are_refused(text):
    with pytest.raises(BadParameter):
        Box.parse(text)
