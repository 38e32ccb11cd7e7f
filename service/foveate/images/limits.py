"""Keeps a small file from costing a great deal. docs/pictures.md states each limit."""

import io
import math

from foveate.errors import ImageTooLarge
from foveate.images.geometry import Size
from foveate.images.records import MAX_PIXELS

MAX_SIDE = 1_000_000
MAX_PIECES = 100_000
"""A file may have this many chunks, strips, tiles or blocks. Python loops over each one."""
_CHANNELS_IN_A_PIXEL = 8  # more count as further pixels


class MeteredFile(io.BytesIO):
    """Stops a library that is being led through a file a few bytes at a time."""

    _reads_left = 4 * MAX_PIECES

    def read(self, size: int | None = -1, /) -> bytes:
        self._reads_left -= 1
        if self._reads_left < 0:
            raise too_many_pieces()
        return super().read(size)


def too_many_pieces() -> ImageTooLarge:
    return ImageTooLarge(
        f"The file is made of more than {MAX_PIECES:,} chunks, strips, tiles or blocks. "
        "Save the picture again."
    )


def check_megapixels(size: Size, most: float) -> None:
    if math.prod(size) > most * 1e6:
        raise ImageTooLarge(
            f"The picture is {size[0]}x{size[1]}, more than {most:g} megapixels (max_megapixels)."
        )


def check_sides(size: Size) -> None:
    if max(size) > MAX_SIDE:
        raise ImageTooLarge(
            f"The picture is {size[0]}x{size[1]}, and a side may have at most {MAX_SIDE:,} pixels."
        )


def check_hidden_pixels(shown: Size, stored_pixels: int, channels: int = 1) -> None:
    """Refuses a picture whose tiles or layers hold far more pixels than it shows.

    The service's budgets count only the pixels that are shown, but all must be decoded.
    """
    stored_pixels *= math.ceil(channels / _CHANNELS_IN_A_PIXEL)
    if stored_pixels > 2 * shown[0] * shown[1] + MAX_PIXELS:
        raise ImageTooLarge(
            f"The picture is {shown[0]}x{shown[1]}, but {stored_pixels / 1e6:.0f} megapixels "
            "must be decoded to show it. Save the picture again."
        )
