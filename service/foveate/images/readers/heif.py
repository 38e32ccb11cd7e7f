"""Reads HEIC and AVIF, which share a container."""

import math
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pillow_heif
from imagecodecs import avif_decode
from PIL.AvifImagePlugin import AvifImageFile

from foveate.errors import CorruptImage, ImageTooLarge
from foveate.images import faults, hdr
from foveate.images.geometry import Box, Size
from foveate.images.heif.boxes import Property, primary_properties
from foveate.images.heif.damage import check_frames
from foveate.images.heif.grid import read_grid
from foveate.images.heif.tiles import decode_grid
from foveate.images.heif.unusual import Unusual, require
from foveate.images.limits import check_hidden_pixels
from foveate.images.readers.base import Loaded, Reader, as_image
from foveate.images.tones import Samples, to_8_bits

_MAX_EXIF = 1 << 20


class HeicReader(Reader):
    """Gives the picture already cropped, turned and mirrored."""

    _plugin = pillow_heif.HeifImageFile

    def __init__(self, data: bytes) -> None:
        properties = primary_properties(data)
        self._item = _primary_item(data, properties)
        self._coding = _coding(self._item, properties)
        super().__init__(data)

    def load(self) -> Loaded:
        with suppress(Unusual):
            grid = read_grid(self._data)
            require(grid.view.size == self.size)
            return self._finish(decode_grid(grid, self.boxes or [Box(0, 0, *self.size)]), "BGR")
        with ThreadPoolExecutor(1) as pool:
            check = pool.submit(check_frames, self._data, self.size)
            loaded = self._load_by_libheif()
            check.result()
        return loaded

    def _load_by_libheif(self) -> Loaded:
        if self._coding.is_hdr:
            file = pillow_heif.open_heif(self._data, convert_hdr_to_8bit=False)
            levels = np.asarray(file[file.primary_index])
            image = hdr.to_srgb(Samples.of(levels), self._coding, np.iinfo(levels.dtype).max)
        elif self._is_huge and self._item.mode in ("RGB", "RGBA"):
            image = as_image(np.asarray(self._item), "RGB")
        else:
            # Decoded first, since the plugin hides a failure if LOAD_TRUNCATED_IMAGES is set.
            self._image._heif_file[self._image.tell()].load()  # type: ignore[attr-defined]
            return super().load()
        return Loaded(image, image.size, 1)

    def _orientation(self) -> int:
        return 1  # EXIF only repeats the turn that the file's boxes state


class AvifReader(Reader):
    """Cuts out the crop, called the clean aperture, which Pillow ignores."""

    _plugin = AvifImageFile

    def __init__(self, data: bytes) -> None:
        properties = primary_properties(data)
        self._white = 0
        try:
            item = _primary_item(data, properties)
        except (ValueError, SyntaxError, RuntimeError, EOFError) as error:
            # libavif reads some files that libheif does not, such as a bare animation.
            if faults.is_past_a_limit(error) or b"clap" in dict(properties):
                raise
        else:
            self._coding, self._white = _coding(item, properties), 2 ** item.info["bit_depth"] - 1
        super().__init__(data)
        self._crop = _clean_aperture(properties, self.size)

    def load(self) -> Loaded:
        if self._coding.is_hdr:
            image = hdr.to_srgb(Samples.of(avif_decode(self._data, 0)), self._coding, self._white)
        elif self._is_huge and self._white:
            image = as_image(to_8_bits(avif_decode(self._data, 0), self._white), "RGB")
        else:
            self._image.load()
            image = self._image
        if self._crop:
            image = image.crop(self._crop)
        return Loaded(image, image.size, self._orientation())


def _primary_item(data: bytes, properties: list[Property]) -> Any:
    """Opens the file's main picture, and refuses it if it would cost too much to decode."""
    file = pillow_heif.open_heif(data)
    item = file[file.primary_index]
    if not item.info["primary"]:  # pillow-heif has put another picture in its place
        raise NotImplementedError("libheif can't read its main picture")
    for kind, contents in properties:
        if kind == b"ispe":  # the size before any crop
            check_hidden_pixels(item.size, math.prod(struct.unpack_from(">4xII", contents)))
    if grid := item.info.get("tiling"):
        tiles = grid["num_columns"] * grid["num_rows"]
        check_hidden_pixels(item.size, tiles * grid["tile_width"] * grid["tile_height"])
    if len(item.info["exif"] or b"") > _MAX_EXIF:  # Pillow's plugins go through all of it
        raise ImageTooLarge(f"The picture has more than {_MAX_EXIF >> 20} MiB of EXIF metadata.")
    return item


def _coding(item: Any, properties: list[Property]) -> hdr.Coding:
    """Finds what the levels mean. pillow-heif omits the `nclx` box if there is an ICC profile."""
    for kind, contents in properties:
        if kind == b"colr" and bytes(contents[:4]) == b"nclx":
            coding = hdr.Coding(*struct.unpack_from(">4xHH", contents))
            if coding.is_hdr:
                return coding
    if nclx := item.info.get("nclx_profile"):  # which a grid may take from its tiles
        return hdr.Coding(nclx["color_primaries"], nclx["transfer_characteristics"])
    return hdr.coding_of_profile(item.info.get("icc_profile", b""))


def _clean_aperture(properties: list[Property], size: Size) -> Box | None:
    """Reads the crop, which is four fractions: its size, and how far it lies off centre."""
    steps = [each for each in properties if each[0] in (b"clap", b"irot", b"imir")]
    if b"clap" not in dict(steps):
        return None
    kind, contents = steps[0]  # the standard wants it before any turn
    parts = struct.unpack_from(">8i", contents) if kind == b"clap" else (0,) * 8
    if all(parts[1::2]):
        width, height, right, down = (parts[at] / parts[at + 1] for at in range(0, 8, 2))
        left = math.floor((size[0] - width) / 2 + right)
        top = math.floor((size[1] - height) / 2 + down)
        box = Box(left, top, left + round(width), top + round(height))
        if 0 <= box.left < box.right <= size[0] and 0 <= box.top < box.bottom <= size[1]:
            return box
    raise CorruptImage("The AVIF file's crop (its clean aperture) is not valid.")
