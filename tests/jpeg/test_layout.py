import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from foveate.backends.cuda.decoders.jpeg import layout, program
from foveate.images.records import MAX_PIXELS, PICTURE

_SIDES = st.integers(0, 5000) | st.integers(0, 65535)
_PICTURES = st.tuples(st.integers(0, 2 * layout.MAX_FILE_BYTES), _SIDES, _SIDES)
_MOST_TILES = (layout.MAX_FILE_BYTES, MAX_PIXELS // 257, 257)


@pytest.mark.parametrize("decoder", [program.BASELINE, program.PROGRESSIVE])
@given(pictures=st.lists(_PICTURES, max_size=40))
@example(pictures=[_MOST_TILES] * 2)
def test_slices_cover_a_batch_in_bounded_memory(decoder, pictures):
    jpegs = np.zeros(len(pictures), PICTURE)
    jpegs[["jpeg_size", "stored_width", "stored_height"]] = pictures
    covered = 0
    for part in layout.slices(decoder, jpegs, jpegs["address"], jpegs["address"]):
        assert part.first == covered
        assert part.size <= decoder.slice_bytes
        covered += part.counts["pictures"]
    assert covered == len(pictures)
