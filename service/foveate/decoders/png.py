"""Says which PNG files the kernels in kernels/png take, and what they need to know of each."""

import functools
import struct
import zlib
from array import array
from itertools import accumulate, islice
from typing import NamedTuple

from foveate.decoders.base import Claim, DecoderSpec
from foveate.errors import RequestError
from foveate.images import png_chunks
from foveate.images.decode import decode
from foveate.images.geometry import Box
from foveate.images.png_chunks import CHANNELS, OVERHEAD, RGB, Header
from foveate.images.records import MAX_PIXELS
from foveate.images.upload import Upload

MAX_SIDE = 16384
MAX_FILE_BYTES = 80 << 20
# These bound the time that a claim takes on the event loop.
MAX_CHUNKS = 8192
MAX_METADATA_BYTES = 128 << 10
MAX_METADATA_CHUNKS = 64

# A file with more of either takes the GPU several times as long as a photo.
_SLOW_STREAM_BYTES = 1 << 20
_SLOW_PIXELS = 1 << 20
# A free core is as quick as the GPU on a thumbnail, and on a screenshot, which compresses well.
_THUMBNAIL_PIXELS = 1 << 16
_SCREENSHOT_RATIO = 8

_KERNEL_HEADER = struct.Struct("<10i768s8x")  # `struct Header` in picture.cuh
_ROWS_SLACK = 32  # paint.cu reads whole groups of pixels
_STREAM_SLACK = 336  # a block's header is read before its end is checked
_MIN_STREAM_BYTES = 8
_WHITE = b"\xff\xff\xff"


class _Layout(NamedTuple):
    first_idat: int
    """Where the first IDAT chunk's contents begin in the file."""
    idat_lengths: list[int]
    metadata: bytes
    """All the other chunks between IHDR and IEND."""
    transparency: bytes
    """The contents of the tRNS chunk."""


class _Appearance(NamedTuple):
    orientation: int
    palette: bytes
    transparent: int


def claim(upload: Upload, box: Box | None = None) -> Claim | None:
    header = Header.read(upload.head)
    if not header or not _is_supported(header) or upload.size > MAX_FILE_BYTES:
        return None
    if not (layout := _read_layout(upload)):
        return None
    try:
        look = _appearance(header.depth, header.colour_type, layout.metadata, layout.transparency)
    except RequestError:
        return None

    ends = array("i", accumulate(layout.idat_lengths))
    table, rows_bytes = ends.tobytes(), header.row_bytes * header.height
    stream_offset = _aligned(
        _KERNEL_HEADER.size + max(len(table) + upload.size, rows_bytes + _ROWS_SLACK)
    )
    marks_offset = _aligned(stream_offset + ends[-1] + _STREAM_SLACK)
    kernel_header = _KERNEL_HEADER.pack(
        *(header.depth, CHANNELS[header.colour_type], look.transparent, header.row_bytes),
        *(ends[-1], len(ends), _KERNEL_HEADER.size + len(table) + layout.first_idat),
        *(stream_offset, marks_offset, False, look.palette),
    )
    return Claim(
        header.width,
        header.height,
        look.orientation,
        payload=[kernel_header + table, *upload.chunks],
        scratch_bytes=_aligned(marks_offset + rows_bytes // 8 + 4),
        slow=ends[-1] > _SLOW_STREAM_BYTES or header.width * header.height > _SLOW_PIXELS,
    )


def _core_is_quicker(upload: Upload) -> bool:
    if not (header := Header.read(upload.head)) or not _is_supported(header):
        return True
    is_screenshot = header.row_bytes * header.height > _SCREENSHOT_RATIO * upload.size
    return is_screenshot or header.width * header.height < _THUMBNAIL_PIXELS


def _aligned(size: int) -> int:
    return size + -size % 16


def _is_supported(header: Header) -> bool:
    width, height, depth, colour_type = header
    depths = (1, 2, 4, 8) if CHANNELS.get(colour_type) == 1 else (8,)
    fits = 0 < width * height <= MAX_PIXELS and max(width, height) <= MAX_SIDE
    return fits and colour_type in CHANNELS and depth in depths


def _read_layout(upload: Upload) -> _Layout | None:
    """Returns None unless the IDAT chunks follow one another, and the file reaches IEND."""
    lengths: list[int] = []
    others: list[tuple[bytes, int, int]] = []
    for kind, start, length in islice(png_chunks.walk(upload.chunks), 1, MAX_CHUNKS):
        if kind == b"IDAT":
            if not lengths:
                first = start
            lengths.append(length)
            end = start + length + OVERHEAD
        elif kind == b"IEND":
            break
        elif kind == b"cICP" or not kind.isalpha():  # cICP can change the colours
            return None
        else:
            others.append((kind, start, start + length + OVERHEAD))
    else:
        return None
    if sum(lengths) < _MIN_STREAM_BYTES or end - first != sum(lengths) + OVERHEAD * len(lengths):
        return None
    if len(others) > MAX_METADATA_CHUNKS:
        return None
    if sum(end - start for _, start, end in others) > MAX_METADATA_BYTES:
        return None
    data = upload.whole() if others and others[-1][2] > len(upload.head) else upload.head
    chunks = [(kind, data[start:end]) for kind, start, end in others]
    inflated = (png_chunks.inflated_length(*each, MAX_METADATA_BYTES + 1) for each in chunks)
    if any(total > MAX_METADATA_BYTES for total in accumulate(inflated)):
        return None
    transparency = next((each[8:-4] for kind, each in chunks if kind == b"tRNS"), b"")
    return _Layout(first + 8, lengths, b"".join(each for _, each in chunks), transparency)


@functools.lru_cache(maxsize=32)
def _appearance(depth: int, colour_type: int, metadata: bytes, transparency: bytes) -> _Appearance:
    """Lets the CPU decode one row of chosen pixels under the file's metadata.

    So the CPU's reader alone says what a palette, a transparent colour or an orientation means,
    even where their chunks are damaged.
    """
    channels = CHANNELS[colour_type]
    if channels == 1:
        width = 2**depth
        row = functools.reduce(lambda bits, index: bits << depth | index, range(width))
        pixels = (row << -(width * depth) % 8).to_bytes((width * depth + 7) // 8)
    else:
        width, pixels = 1, transparency[1::2][:channels].ljust(channels, b"\0")
    header = Header(width, 1, depth, colour_type)
    shown = decode(png_chunks.write(header, [zlib.compress(b"\0" + pixels)], metadata), "PNG")
    is_transparent = colour_type == RGB and shown.bgr == _WHITE
    transparent = int.from_bytes(pixels, "little") if is_transparent else -1
    return _Appearance(shown.orientation, bytes(shown.bgr), transparent)


SPEC = DecoderSpec("cuda-png", "PNG", claim, _core_is_quicker, slots=3)
