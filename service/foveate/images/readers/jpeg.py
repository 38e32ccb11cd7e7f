"""Reads JPEG on the CPU."""

from collections.abc import Iterator

import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from foveate.errors import ImageTooLarge, TruncatedImage, UnsupportedMedia
from foveate.images import faults, jpeg
from foveate.images.readers.base import Loaded, Reader, shrink_factor

MAX_SCANS = 500
"""Each scan is a pass over the whole picture. Encoders write about ten."""
_MAX_TABLE_BYTES = 1 << 20

_PROGRESSIVE, _LOSSLESS, _HUFFMAN_FRAMES = 0xC2, 0xC3, (0xC0, 0xC1, 0xC2)
_READABLE_FRAMES = (*_HUFFMAN_FRAMES, _LOSSLESS, 0xC9, 0xCA)
_JFIF, _APP2, _ADOBE = 0xE0, 0xE2, 0xEE
_COLOUR_SEGMENTS = {_JFIF: (b"JFIF\0", 14), _APP2: (b"ICC_PROFILE\0", 14), _ADOBE: (b"Adobe", 12)}
_END_MARKER = b"\xff\xd9"


class JpegReader(Reader):
    """Bounds the scans, and tells a missing end marker from missing pixels."""

    _plugin = JpegImageFile

    def __init__(self, data: bytes) -> None:
        self._frame = jpeg.read_frame(data)
        one_whole_scan = bool(self._frame.sampling) and not self._frame.progressive
        segments = list(_checked_segments(data, first_scan_only=one_whole_scan))
        _check_kind(data, segments)
        self._unended = not one_whole_scan and segments[-1][0] != jpeg.END
        if self._unended and not _has_every_scan(data, segments):
            raise TruncatedImage(jpeg.NO_END)
        ending = _END_MARKER if self._unended else b""
        super().__init__(b"".join([*_without_metadata(data, segments), ending]))

    def draft(self) -> None:
        """Has libjpeg shrink by 2, 4 or 8 as it decodes, so that the full picture never exists."""
        if (factor := shrink_factor(self.size)) > 1:
            factor = 1 << (factor - 1).bit_length()
            width, height = self.size
            self._image.draft(None, (max(1, width // factor), max(1, height // factor)))

    def load(self) -> Loaded:
        image = self._image
        try:
            if image.mode != "CMYK" and not self._is_huge:  # straight to BGR, with no copy
                bgr = simplejpeg.decode_jpeg(self._data, "BGR", strict=True)
                return Loaded(bgr, self.size, self._frame.orientation)
            colours = "CMYK" if image.mode == "CMYK" else "GRAY"
            simplejpeg.decode_jpeg(self._data, colours, min_height=1, min_width=1, strict=True)
        except ValueError as error:
            # Pillow passes over damage as a viewer does, but would fill missing pixels with grey.
            if faults.is_shortage(error):
                raise
            if self._unended:
                raise TruncatedImage(jpeg.NO_END) from None
            if "premature end" in str(error):
                raise TruncatedImage("The JPEG is cut off: its pixels end early.") from None
        # In one piece, because the arithmetic decoder can't pause for more.
        image.decodermaxblock = len(self._data)
        return Loaded(self._load_by_pillow(), self.size, self._frame.orientation)


def _checked_segments(data: bytes, first_scan_only: bool) -> Iterator[jpeg.Segment]:
    scans = table_bytes = 0
    for marker, start, end in jpeg.segments(data):
        yield marker, start, end
        scans += marker == jpeg.SCAN
        table_bytes += end - start if marker < _JFIF else 0
        if scans > MAX_SCANS:
            raise ImageTooLarge(
                f"The JPEG has more than {MAX_SCANS} scans. Save the picture again."
            )
        if table_bytes > _MAX_TABLE_BYTES:
            raise ImageTooLarge(f"The JPEG has more than {_MAX_TABLE_BYTES >> 20} MiB of tables.")
        if scans and first_scan_only:
            return


def _check_kind(data: bytes, segments: list[jpeg.Segment]) -> None:
    """Refuses the valid kinds that libjpeg can't decode, which Pillow would call damaged."""
    coding, start, end = next(each for each in segments if each[0] in jpeg.FRAMES)
    if coding not in _READABLE_FRAMES:
        raise UnsupportedMedia("Hierarchical and lossless arithmetic JPEGs are not supported.")
    channels, factors = data[start + 5], data[start + 7 : end : 3]
    if channels == len(factors) and channels not in (1, 3, 4):
        raise UnsupportedMedia(f"This JPEG has {channels} channels, so is neither grey nor colour.")
    for along_an_axis in ([each >> 4 for each in factors], [each & 15 for each in factors]):
        if any(each and max(along_an_axis) % each for each in along_an_axis):
            raise UnsupportedMedia("This JPEG's fractional colour sampling is not supported.")
    if coding == _LOSSLESS and channels > 1 and _states_ycbcr(data, segments):
        raise UnsupportedMedia("A lossless JPEG in YCbCr is not supported. Export it as a PNG.")


def _states_ycbcr(data: bytes, segments: list[jpeg.Segment]) -> bool:
    starts = {each[0]: each[1] for each in segments if _bears_on_colour(data, each)}
    return _JFIF in starts or (_ADOBE in starts and data[starts[_ADOBE] + 11] != 0)


def _has_every_scan(data: bytes, segments: list[jpeg.Segment]) -> bool:
    """Whether the scans that have begun cover every coefficient, down to its last bit."""
    coding, start, end = next(each for each in segments if each[0] in jpeg.FRAMES)
    missing = {component: set(range(64)) for component in data[start + 6 : end : 3]}
    for marker, start, end in segments:
        if marker == jpeg.SCAN:
            first, last, bits = data[end - 3 : end] if coding == _PROGRESSIVE else (0, 63, 0)
            if bits & 0x0F == 0:
                for component in data[start + 1 : end - 3 : 2]:
                    missing.get(component, set()).difference_update(range(first, last + 1))
    # An arithmetic scan may stop anywhere, so only the end marker shows that it is whole.
    return coding in _HUFFMAN_FRAMES and not any(missing.values())


def _without_metadata(data: bytes, segments: list[jpeg.Segment]) -> Iterator[bytes | memoryview]:
    """Yields the file without the metadata that Pillow would parse slowly, or refuse it for."""
    yield data[:2]
    for marker, start, end in segments:
        if marker == jpeg.SCAN:
            yield memoryview(data)[start - 4 :]
            return
        if marker < _JFIF or _bears_on_colour(data, (marker, start, end)):
            yield data[start - 4 : end]


def _bears_on_colour(data: bytes, segment: jpeg.Segment) -> bool:
    """Whether this is a JFIF, ICC or Adobe segment that is long enough for libjpeg to heed."""
    marker, start, end = segment
    if marker not in _COLOUR_SEGMENTS:
        return False
    name, length = _COLOUR_SEGMENTS[marker]
    return data.startswith(name, start) and end - start >= length
