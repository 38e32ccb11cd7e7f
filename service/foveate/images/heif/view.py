"""Follows a HEIC file's turns, mirrors and crops, without touching a pixel."""

import struct
from fractions import Fraction
from typing import NamedTuple

from foveate.images.geometry import Box, Size
from foveate.images.heif.boxes import Property
from foveate.images.heif.unusual import require

_HARMLESS = {b"ispe", b"pixi", b"colr", b"hvcC", b"clli", b"mdcv", b"amve", b"pasp"}


class View(NamedTuple):
    """A part of the grid, turned or mirrored. Each point or step is a complex number, x + y j."""

    size: Size
    origin: complex = 0
    right: complex = 1
    down: complex = 1j

    def at(self, x: int, y: int) -> complex:
        return self.origin + x * self.right + y * self.down

    def cut(self, box: Box) -> "View":
        return self._replace(size=box.size, origin=self.at(box.left, box.top))

    def turned(self) -> "View":
        """Turns it by a quarter, against the clock."""
        width, height = self.size
        return View((height, width), self.at(width - 1, 0), self.down, -self.right)

    def mirrored(self, sideways: bool) -> "View":
        if sideways:
            return self._replace(origin=self.at(self.size[0] - 1, 0), right=-self.right)
        return self._replace(origin=self.at(0, self.size[1] - 1), down=-self.down)


def upright(size: Size, properties: list[Property], tile_properties: list[Property]) -> View:
    """Takes only even edges, since at an odd one libheif interpolates the colours."""
    require(all(kind in _HARMLESS for kind, _ in tile_properties))
    require(not any(side % 2 for side in size))
    view = View(size)
    for kind, contents in properties:
        if kind == b"irot":
            for _ in range(struct.unpack("B", contents)[0] % 4):
                view = view.turned()
        elif kind == b"imir":
            view = view.mirrored(sideways=struct.unpack("B", contents)[0] % 2)
        elif kind == b"clap":
            view = view.cut(_clean_aperture(contents, view.size))
        else:
            require(kind in _HARMLESS)
    return view


def _clean_aperture(contents: memoryview, size: Size) -> Box:
    """Four fractions give the crop's width, its height and how far it lies off centre."""
    parts = struct.unpack(">8i", contents)
    require(min(parts[1::2]) > 0 and max(map(abs, parts)) < 1 << 16)  # libheif rounds larger ones
    width, height, right, down = map(Fraction, parts[::2], parts[1::2])
    left, top = (size[0] - width) / 2 + right, (size[1] - height) / 2 + down
    edges = left, top, left + width, top + height
    require(not any(edge % 2 for edge in edges))
    box = Box(*map(int, edges))
    require(0 <= box.left < box.right <= size[0] and 0 <= box.top < box.bottom <= size[1])
    return box
