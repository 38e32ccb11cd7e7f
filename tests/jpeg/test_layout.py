import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from foveate.backends.cuda.decoders.jpeg import layout, program
from foveate.decoders import jpeg
from foveate.images.records import MAX_PIXELS, Picture

_SIDES = st.integers(0, 5000) | st.integers(0, 65535)
_PICTURES = st.tuples(st.integers(0, 2 * layout.MAX_FILE_BYTES), _SIDES, _SIDES)
_MOST_TILES = (layout.MAX_FILE_BYTES, MAX_PIXELS // 257, 257)


@pytest.mark.parametrize(
    ("decoder", "scratch"),
    [(program.BASELINE, jpeg.baseline_scratch), (program.PROGRESSIVE, jpeg.progressive_scratch)],
)
@given(pictures=st.lists(_PICTURES, min_size=1, max_size=40))
@example(pictures=[_MOST_TILES] * 2)
@example(pictures=[(1, 1, 1)])
def test_a_batch_fits_in_the_scratch_memory_that_its_files_claim(decoder, scratch, pictures):
    jpegs, nowhere = [Picture(0, *each) for each in pictures], [0] * len(pictures)
    needed = layout.Layout(decoder, jpegs, nowhere, nowhere).size
    assert needed <= sum(scratch(*picture) for picture in pictures)
