"""Reads JPEG XL."""

import numpy as np

from foveate.errors import ImageTooLarge, UnsupportedMedia
from foveate.images import hdr, limits
from foveate.images.readers import libjxl
from foveate.images.readers.base import Loaded, Reader
from foveate.images.tones import Samples

MAX_LAYERS = 64
"""Each layer is blended into the whole picture, however small the layer is."""
_PRIMARIES = {11: 12}  # JPEG XL numbers colours as H.273 does, except for Display P3


class JxlReader(Reader):
    """Reads the first frame, with its layers merged."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        with libjxl.decoder(data, libjxl.Event.FRAME, coalescing=False) as decoder:
            self._info = info = decoder.basic_info()
            self.size = info.xsize, info.ysize
            extras = map(decoder.extra_channel_type, range(info.num_extra_channels))
            if libjxl.BLACK_CHANNEL in extras:
                raise UnsupportedMedia("This JPEG XL picture is in CMYK. Export it as RGB.")
            self._read_colours(decoder)
            channels = info.num_color_channels + info.num_extra_channels
            limits.check_hidden_pixels(self.size, _pixels_in_layers(decoder), channels)

    def load(self) -> Loaded:
        info = self._info
        bits = 16 if self._coding.is_hdr else max(8, info.bits_per_sample)
        is_float = not self._coding.is_hdr and (info.exponent_bits_per_sample or bits > 16)
        dtype = np.float32 if is_float else np.min_scalar_type(2**bits - 1)
        channels = info.num_color_channels + bool(info.alpha_bits)
        levels = np.empty((info.ysize, info.xsize, channels), dtype)
        with libjxl.decoder(self._data, libjxl.Event.FULL_IMAGE) as decoder:
            self._choose_colours(decoder)
            decoder.read_frame(levels, bits)
        if self._coding.is_hdr:
            image = hdr.to_srgb(Samples.of(levels), self._coding, 65535)
            return Loaded(image, self.size, info.orientation)
        if dtype == np.uint8:
            return self._finish(levels[..., 0] if channels == 1 else levels, "RGB")
        # Programs write 16 bits for any 16-bit array, so that says nothing of the bits in use.
        white = None if is_float or bits == 16 else 2**bits - 1
        return Loaded(Samples.of(levels, white), self.size, info.orientation)

    def _orientation(self) -> int:
        """The header decides: the standard tells a decoder to ignore EXIF's orientation."""
        return int(self._info.orientation)

    def _choose_colours(self, decoder: libjxl.Decoder) -> None:
        """Asks for sRGB from a lossy file, where libjxl could not return to its ICC profile."""
        if not self._info.uses_original_profile and not decoder.has_named_colours():
            decoder.prefer_srgb(grey=self._info.num_color_channels == 1)

    def _read_colours(self, decoder: libjxl.Decoder) -> None:
        self._choose_colours(decoder)
        profile = decoder.icc_profile()
        if named := decoder.color_encoding():
            primaries = _PRIMARIES.get(named.primaries, named.primaries)
            self._coding = hdr.Coding(primaries, named.transfer_function)
        else:
            self._coding = hdr.coding_of_profile(profile)
        self.profile = None if self._coding.is_hdr else profile


def _pixels_in_layers(decoder: libjxl.Decoder) -> int:
    """Adds up the layers of the first frame from their headers, and decodes none."""
    pixels = 0
    for _ in range(MAX_LAYERS):
        decoder.run_to(libjxl.Event.FRAME)
        layer = decoder.frame_header()
        pixels += layer.xsize * layer.ysize
        if layer.is_last or layer.duration:
            return int(pixels)
    raise ImageTooLarge(f"The JPEG XL picture has more than {MAX_LAYERS} layers. Flatten it.")
