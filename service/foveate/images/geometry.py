"""Works out which part of a picture a model sees, and at what scale."""

import math
import re
from typing import Literal, NamedTuple

from foveate.errors import BadParameter, BoxOutside

Size = tuple[int, int]
"""A size is a width and then a height."""

Rounding = Literal["floor", "round"]
"""A rounding says how half of an odd margin becomes whole pixels."""

# Most style nets halve a picture twice, and their reflection padding needs two pixels to be left.
STYLE_MULTIPLE = 4
_EDGE = r" *(-?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?) *"
_BOX, _FRACTION = re.compile(",".join([_EDGE] * 4)), re.compile("[.eE]")
_MAX_EDGE = 10**9


class Box(NamedTuple):
    """A part of the upright picture, in pixels. `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def parse(cls, text: str) -> "Box":
        """Rounds fractions as Pillow's crop does, but leaves a sliver one pixel."""
        match = _BOX.fullmatch(text)
        edges = [float(edge) for edge in match.groups()] if match else []
        if not edges or max(map(abs, edges)) >= _MAX_EDGE:
            raise BadParameter(
                f"box: {text[:60]!r} is not left,top,right,bottom in whole pixels, "
                "such as 10,20,110,220."
            )
        if max(edges) < 2 and _FRACTION.search(text):
            raise BadParameter(
                f"box: {text[:60]} looks like shares of the picture. "
                "Give left,top,right,bottom in whole pixels."
            )
        if edges[0] >= edges[2] or edges[1] >= edges[3]:
            raise BadParameter(
                f"box: {text[:60]} is empty. Give left,top,right,bottom, not a width."
            )
        (left, right), (top, bottom) = _rounded(*edges[::2]), _rounded(*edges[1::2])
        return cls(left, top, right, bottom)

    @property
    def size(self) -> Size:
        return self.right - self.left, self.bottom - self.top

    def clipped(self, size: Size) -> "Box":
        """Returns the part of the box that lies within a picture of that size."""
        right, bottom = min(self.right, size[0]), min(self.bottom, size[1])
        box = Box(max(self.left, 0), max(self.top, 0), right, bottom)
        if min(box.size) <= 0:
            raise BoxOutside(
                f"box: {','.join(map(str, self))} lies outside the picture, "
                f"which is {size[0]}x{size[1]}."
            )
        return box


class Window(NamedTuple):
    """Says to resize the upright picture, then take `width` x `height` pixels from `left`, `top`.

    Where a window reaches past the picture, it has the padding's colour, or repeats the edge.
    """

    resized_width: int
    resized_height: int
    left: int
    top: int
    width: int
    height: int


def upright_size(width: int, height: int, orientation: int) -> Size:
    return (height, width) if orientation >= 5 else (width, height)


def centre_crop(size: Size, resize: int | Size, crop: Size, offset: Rounding = "floor") -> Window:
    """Resizes and takes the middle. `resize` is the short side's length, or both sides'."""
    if isinstance(resize, int):
        short = min(size)
        resize = (resize * size[0] // short, resize * size[1] // short)
    left, top = _half(resize[0] - crop[0], offset), _half(resize[1] - crop[1], offset)
    return Window(*resize, left, top, *crop)


def centre_pad(
    size: Size, within: Size, crop: Size, crop_offset: Rounding, pad_offset: Rounding
) -> Window:
    """Fits the whole picture `within`, as ImageOps.pad does, then pads or cuts it to `crop`."""
    if size[0] / size[1] > within[0] / within[1]:
        resized = within[0], max(1, round(size[1] / size[0] * within[0]))
    else:
        resized = max(1, round(size[0] / size[1] * within[1])), within[1]
    left, top = (
        _half(spare, crop_offset) if spare > 0 else -_half(-spare, pad_offset)
        for spare in (resized[0] - crop[0], resized[1] - crop[1])
    )
    return Window(*resized, left, top, *crop)


def fit_and_pad(size: Size, max_side: int, multiple: int = STYLE_MULTIPLE) -> Window:
    """Fits the whole picture within `max_side`, and pads it by the least that a style needs."""
    scale = min(1, max_side / max(size))
    width, height = (max(1, round(side * scale)) for side in size)
    return Window(width, height, 0, 0, _padded(width, multiple), _padded(height, multiple))


def _rounded(start: float, end: float) -> tuple[int, int]:
    if round(start) < round(end):
        return round(start), round(end)
    middle = math.floor((start + end) / 2)
    return middle, middle + 1


def _half(margin: int, rounding: Rounding) -> int:
    return round(margin / 2) if rounding == "round" else margin // 2


def _padded(side: int, multiple: int) -> int:
    return max(2 * multiple, side + -side % multiple)
