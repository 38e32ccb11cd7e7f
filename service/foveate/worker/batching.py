"""Which of the waiting jobs go together."""

import bisect

from foveate.images.records import Pictures, pixel_counts

# Below this size a padded batch costs little more than an exact one.
_WORTH_TRIMMING = 16
_MIN_FILL = 0.8


def batch_length(waiting: Pictures, sizes: list[int], max_pixels: int) -> int:
    """How many pictures to take from the front. No timer: a lone request never waits."""
    if len(waiting) == 1:
        return 1
    count = max(1, bisect.bisect(pixel_counts(waiting[: sizes[-1]]).cumsum().tolist(), max_pixels))
    index = bisect.bisect_left(sizes, count)
    if index and sizes[index - 1] >= _WORTH_TRIMMING and count < _MIN_FILL * sizes[index]:
        return sizes[index - 1]  # the rest join the next batch, and the engine runs no padding
    return count
