import zlib

import pytest
from PIL import Image

from bench import png_files
from foveate.decoders import png
from foveate.images import png_chunks
from foveate.images.decode import decode
from foveate.images.png_chunks import GREY, RGB, Header, chunk
from foveate.images.upload import Upload
from tests.png.cases import GOOD, ONE_ROW, ZEROS

_HEADER_END = len(ONE_ROW.to_bytes())


def _before_pixels(extra, file=GOOD):
    return file[:_HEADER_END] + extra + file[_HEADER_END:]


def _after_pixels(extra, file=GOOD):
    return file[:-12] + extra + file[-12:]


def _stating(*fields):
    return png_chunks.write(Header(*fields), [ZEROS])


def _exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()[6:]


@pytest.mark.parametrize("place", [_before_pixels, _after_pixels])
@pytest.mark.parametrize(
    ("extra", "orientation"),
    [
        (chunk(b"eXIf", _exif(6)), 6),
        (chunk(b"eXIf", _exif(6))[:-1] + b"?", 1),
        (chunk(b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0<x tiff:Orientation="3"/>'), 3),
        (chunk(b"tEXt", b"Raw profile type exif\0\nexif\n1\n" + _exif(8).hex().encode()), 8),
        (chunk(b"iTXt", b"Comment\0\1\0en\0b\0" + zlib.compress(b"hello")), 1),
        (chunk(b"iCCP", b"Profile\0\0" + zlib.compress(bytes(3000))), 1),
    ],
    ids=["EXIF", "damaged EXIF", "XMP", "EXIF as text", "comment", "profile"],
)
def test_the_orientation_is_the_cpus(place, extra, orientation):
    file = place(extra, png_files.generated(400, 300))
    in_pieces = Upload([file[at : at + 4096] for at in range(0, len(file), 4096)])
    assert png.claim(in_pieces).orientation == decode(file, "PNG").orientation == orientation


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 100])
def test_chunks_are_found_however_the_upload_is_cut(size):
    file = png_files.generated(20, 20, idat_bytes=50)
    pieces = [file[at : at + size] for at in range(0, len(file), size)]
    found = list(png_chunks.walk(pieces))
    assert len(found) > 5
    assert b"".join(chunk(kind, file[at + 8 :][:length]) for kind, at, length in found) == file[8:]


_BOMB = zlib.compress(bytes(png.MAX_METADATA_BYTES + 1))
_LEFT_TO_THE_CPU = {
    "16 bits": _stating(1, 1, 16, GREY),
    "4-bit RGB": _stating(1, 1, 4, RGB),
    "unknown colour type": _stating(1, 1, 8, 5),
    "interlaced": png_chunks.SIGNATURE + chunk(b"IHDR", GOOD[16:28] + b"\1") + GOOD[_HEADER_END:],
    "wrong CRC of the header": GOOD[:29] + bytes(4) + GOOD[_HEADER_END:],
    "no width": _stating(0, 1, 8, GREY),
    "too wide": _stating(png.MAX_SIDE + 1, 1, 8, GREY),
    "too many pixels": _stating(4097, 4096, 8, GREY),
    "cICP": _before_pixels(chunk(b"cICP", b"\1\15\0\0")),
    "cut off": GOOD[:-40],
    "only a signature": GOOD[:8],
    "no pixels": png_chunks.write(ONE_ROW, []),
    "empty stream": png_chunks.write(ONE_ROW, [b""]),
    "pixels in two places": _after_pixels(chunk(b"tEXt", b"a\0b") + chunk(b"IDAT", b"more")),
    "too many chunks": png_chunks.write(ONE_ROW, [ZEROS, *[b""] * png.MAX_CHUNKS]),
    "too many remarks": _after_pixels(chunk(b"tEXt", b"a\0b") * (png.MAX_METADATA_CHUNKS + 1)),
    "too much metadata": _after_pixels(chunk(b"tEXt", bytes(png.MAX_METADATA_BYTES))),
    "a profile that inflates too far": _before_pixels(chunk(b"iCCP", b"a\0\0" + _BOMB)),
    "text that inflates too far": _before_pixels(chunk(b"iTXt", b"a\0\1\0en\0b\0" + _BOMB)),
}


@pytest.mark.parametrize("kind", _LEFT_TO_THE_CPU)
def test_other_files_are_left_to_the_cpu(kind):
    assert png_files.claim(_LEFT_TO_THE_CPU[kind]) is None


def test_only_a_large_picture_waits_in_the_slow_queue():
    def is_slow(side):
        file = png_chunks.write(Header(side, side, 8, GREY), [zlib.compress(bytes(99))])
        return png_files.claim(file).slow

    assert [is_slow(side) for side in (640, 2048)] == [False, True]
