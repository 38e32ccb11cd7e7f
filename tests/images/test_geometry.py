from hypothesis import given
from hypothesis import strategies as st

from foveate.images.geometry import Window, centre_crop, fit_and_pad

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
