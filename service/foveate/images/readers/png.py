"""Reads PNG."""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from imagecodecs import (
    DeflateError,
    SpngError,
    deflate_crc32,
    deflate_decode,
    deflate_encode,
    spng_decode,
)
from PIL.PngImagePlugin import PngImageFile, PngStream

from foveate.errors import TruncatedImage, UnsupportedMedia
from foveate.images import hdr
from foveate.images.geometry import Size
from foveate.images.limits import MAX_PIECES, too_many_pieces
from foveate.images.readers.base import Loaded, Reader
from foveate.images.tones import Samples, passes

_SIGNATURE, _DEPTH = 8, 24
_END = b"\0\0\0\0IEND\xaeB`\x82"
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_RAW_EXIF = "Raw profile type exif"  # ImageMagick's: three lines of heading, then hexadecimal
# The other chunks that bear on what is shown, and the keywords of the text that can.
_UNKNOWN_TO_PILLOW = (b"sBIT", b"cICP")
_USEFUL = (
    *_UNKNOWN_TO_PILLOW,
    b"tRNS",
    b"iCCP",
    b"eXIf",
    b"exif",
    b"XML:com.adobe.xmp",
    _RAW_EXIF.encode(),
)
_MAX_ANCILLARY = 1 << 22
_SAMPLES = {2: 3, 4: 2, 6: 4}  # in a pixel, by colour type. The others have one
_INFLATE_STEP = 1 << 14


class PngReader(Reader):
    """Skips an ancillary chunk that is damaged or too long, as viewers do and Pillow does not."""

    _plugin = PngImageFile

    def __init__(self, data: bytes) -> None:
        if data[12:16] == b"CgBI":
            raise UnsupportedMedia(
                "This is Apple's CgBI variant of PNG, which Xcode writes into apps. "
                "Export it as a standard PNG."
            )
        # The pixels go last: Pillow reads what follows them only if it decodes them itself.
        chunks = sorted(_needed_chunks(data), key=lambda chunk: chunk[0] == b"IDAT")
        self._chunks = dict(chunks)
        self._stream = [chunk[8:-4] for kind, chunk in chunks if kind == b"IDAT"]
        self._is_narrow = False
        if len(coding := self._body(b"cICP")) == 4:
            self._coding, self._is_narrow = hdr.Coding(*coding[:2]), coding[3] == 0
        super().__init__(b"".join([data[:_SIGNATURE], *(chunk for _, chunk in chunks)]))

    def load(self) -> Loaded:
        info, depth = self._image.info, self._data[_DEPTH]
        if self._image.mode == "L" and info.get("transparency", 256) < 2**depth:
            # Pillow scales the samples to 8 bits, but not the value that stands for transparent.
            info["transparency"] = info["transparency"] * 255 // (2**depth - 1)
        if self._coding.is_hdr:
            levels = self._samples()
            image = hdr.to_srgb(levels, self._coding, np.iinfo(levels.colours.dtype).max)
            return Loaded(image, self.size, self._orientation())
        if self._is_narrow:
            return Loaded(self._samples(), self.size, self._orientation())
        if depth == 16:
            return Loaded(self._deep_samples(), self.size, self._orientation())
        if not (self._is_huge or b"tRNS" in self._chunks or self._image.mode == "LA"):
            # These are quicker. Pillow passes over more damage, and words the rest better.
            with suppress(DeflateError, SpngError):
                return self._finish(spng_decode(self._uncompressed()), "RGB")
        loaded = super().load()
        if self._ends_early():
            raise TruncatedImage("The PNG file is cut off: its pixels end early.")
        return loaded

    def _body(self, kind: bytes) -> bytes:
        return bytes(self._chunks.get(kind, b"")[8:-4])

    @property
    def _inflated_size(self) -> int:
        """Returns the bytes that the rows inflate to. Interlacing can double the number."""
        (width, height), (depth, colour_type) = self.size, self._data[_DEPTH : _DEPTH + 2]
        return height * (1 + (width * depth * _SAMPLES.get(colour_type, 1) + 7) // 8)

    def _uncompressed(self) -> bytes:
        """Inflates the file for libspng, whose own zlib takes twice as long as libdeflate."""
        room = 2 * self._inflated_size + 16
        stored = deflate_encode(deflate_decode(b"".join(self._stream), out=room), level=0)
        return self._bare([bytes(stored)])

    def _bare(self, stream: Iterable[bytes]) -> bytes:
        """Makes a file of these pixels with no metadata, which libpng would quote in our log."""
        parts = [self._chunks.get(kind, b"") for kind in (b"IHDR", b"PLTE", b"tRNS")]
        for body in stream:
            checksum = deflate_crc32(body, zlib.crc32(b"IDAT"))
            parts += [len(body).to_bytes(4), b"IDAT", body, checksum.to_bytes(4)]
        return b"".join([self._data[:_SIGNATURE], *parts, _END])

    def _ends_early(self) -> bool:
        """Whether the compressed stream is closed before the last row. Pillow fills in black."""
        missing, inflater = self._inflated_size, zlib.decompressobj()
        with suppress(zlib.error):
            for body in self._stream:
                for at in range(0, len(body), _INFLATE_STEP):
                    missing -= len(inflater.decompress(body[at : at + _INFLATE_STEP]))
                    if missing <= 0 or inflater.eof:
                        return missing > 0
        return False

    def _samples(self) -> Samples:
        """Decodes with OpenCV, since Pillow would keep only the high byte of a 16-bit colour."""
        try:
            samples = self._samples_by_opencv(self._bare(map(bytes, self._stream)))
        except ValueError:
            self._load_by_pillow()  # it tells a cut-off file from a damaged one
            raise
        if samples.mode == "L" and "transparency" in self._image.info:  # which OpenCV ignores
            shown = samples.colours[..., 0] != self._image.info["transparency"]
            white = np.iinfo(samples.colours.dtype).max
            samples.opacity = shown * samples.colours.dtype.type(white)
        if self._is_narrow:
            samples.widen_range()
        return samples

    def _deep_samples(self) -> Samples:
        samples, significant = self._samples(), self._body(b"sBIT")
        colours = 3 if len(significant) >= 3 else 1
        if 0 < (bits := max(significant[:colours], default=0)) <= 16:
            # The standard wants samples scaled up to 16 bits, but some cameras leave them.
            samples.stated_white = 65535 if passes(samples.colours, 2**bits - 1) else 2**bits - 1
        return samples

    def _orientation(self) -> int:
        info = self._image.info
        if _RAW_EXIF in info:
            with suppress(ValueError):
                info.setdefault("exif", bytes.fromhex(info[_RAW_EXIF].split("\n", 3)[-1]))
        return super()._orientation()


def stated_size(data: bytes) -> Size | None:
    return struct.unpack_from(">II", data, 16) if data[12:16] == b"IHDR" and data[24:25] else None


def _needed_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yields the type and all the bytes of each chunk that bears on what is shown."""
    file = io.BytesIO(data)
    stream, wanted, end = PngStream(file), set(_USEFUL), _SIGNATURE
    for _ in range(MAX_PIECES):
        file.seek(end)
        try:
            kind, start, length = stream.read()
        except (struct.error, SyntaxError):
            return  # Pillow will tell whether any pixels are missing
        end = start + length + 4
        chunk = memoryview(data)[start - 8 : end]
        name = data[start : start + 80].partition(b"\0")[0] if kind in _TEXT else kind
        if kind == b"IHDR" and start == _SIGNATURE + 8:
            stream.call(kind, start, length)  # tRNS is read according to it
            yield kind, chunk
        elif kind in (b"PLTE", b"IDAT"):
            yield kind, chunk
        elif name in wanted and length <= _MAX_ANCILLARY:
            wanted.remove(name)
            if _is_sound(stream, file, kind, start, length):
                yield kind, chunk
        if kind == b"IEND":
            return
    raise too_many_pieces()


def _is_sound(stream: PngStream, file: io.BytesIO, kind: bytes, start: int, length: int) -> bool:
    try:
        if kind in _UNKNOWN_TO_PILLOW:
            stream.crc(kind, file.read(length))
        else:
            stream.crc(kind, stream.call(kind, start, length))
    except (OSError, SyntaxError, ValueError, IndexError, struct.error, zlib.error):
        return False
    return True
