"""Pictures that Pillow can't write, made by changing those that it can."""

import io
import re
import shutil
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.support.pictures import card, encoded, stored_for


def tiff(samples, **options):
    """`samples` has the axes row, column and sample, however they are to be stored."""
    samples = np.atleast_3d(samples)
    options.setdefault("photometric", "rgb" if samples.shape[2] > 2 else "minisblack")
    if options.get("planarconfig") == "separate":
        samples = samples.transpose(2, 0, 1)
    file = io.BytesIO()
    tifffile.imwrite(file, samples[..., 0] if samples.shape[2] == 1 else samples, **options)
    return file.getvalue()


def with_tags(data, **values):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as opened:
        for name, value in values.items():
            opened.pages.first.tags[name].overwrite(value, dtype="I")
    return file.getvalue()


def tiff_behind_a_thumbnail(samples, photometric="rgb", nested=True, tags=()):
    """As cameras and scanners write them. The thumbnail is black."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        thumbnail = np.zeros((16, 16, 3), np.uint8)
        writer.write(thumbnail, subfiletype=1, subifds=int(nested), extratags=tags, metadata=None)
        writer.write(samples, photometric=photometric, metadata=None)
    return file.getvalue()


def png_chunk(kind, body, checksum=None):
    checksum = zlib.crc32(kind + body) if checksum is None else checksum
    return len(body).to_bytes(4) + kind + body + checksum.to_bytes(4)


def png_with(chunks, last=False):
    data = encoded(card(), "PNG")
    position = len(data) - 12 if last else 33
    return data[:position] + chunks + data[position:]


def webp_with(chunks):
    body = encoded(card(), "WEBP", xmp=b"<x/>")[8:] + chunks
    return b"RIFF" + len(body).to_bytes(4, "little") + body


def gif_with(blocks):
    data = encoded(card(), "GIF")
    position = 13 + (3 << (data[10] & 7) + 1)
    return data[:position] + blocks + data[position:]


def bmp(size, depth, compression, tables, body, colours=0, header_size=40):
    """`tables` are the bit masks or the palette, which follow the header's first 40 bytes."""
    start = 54 + len(tables)
    header = struct.pack("<2sI4xI", b"BM", start + len(body), start)
    fields = (header_size, *size, 1, depth, compression, len(body), colours)
    return header + struct.pack("<IiiHHII8xI4x", *fields) + tables + body


def run_length_bmp(size, palette, codes, depth=8):
    colours = b"".join(bytes([blue, green, red, 0]) for red, green, blue in palette)
    return bmp(size, depth, {8: 1, 4: 2}[depth], colours, codes, len(palette))


def with_scans(count, size=(192, 128)):
    """A progressive JPEG in which one scan is repeated, which changes no pixel."""
    data = encoded(card(size), progressive=True)
    starts = [found.start() for found in re.finditer(b"\xff\xda", data)]
    end = data.index(b"\xff\xc4", starts[1])
    return data[:end] + data[starts[1] : end] * (count - len(starts)) + data[end:]


def cropped(format, orientation=1, size=(320, 256)):
    """The card, off centre in a black picture whose clean aperture shows the card alone."""
    shown = stored_for(card(), orientation)
    whole = Image.new("RGB", size)
    whole.paste(shown, (32, 16))
    exif = Image.Exif()
    exif[0x0112] = orientation
    # Neither encoder takes a crop, so a colour profile holds its place among the properties.
    data = bytearray(encoded(whole, format, exif=exif.tobytes(), icc_profile=bytes(28)))
    start = data.index(b"\0\0\0\x28colrprof")
    offsets = 32 + (shown.width - whole.width) // 2, 16 + (shown.height - whole.height) // 2
    fractions = [part for number in (*shown.size, *offsets) for part in (number, 1)]
    data[start + 4 : start + 40] = b"clap" + struct.pack(">8i", *fractions)
    boxes, index = data.index(b"ipco") + 4, 1
    while boxes < start:
        boxes, index = boxes + int.from_bytes(data[boxes : boxes + 4]), index + 1
    data[data.index(index, data.index(b"ipma") + 15)] |= 0x80  # a crop must be marked essential
    return bytes(data)


def cjxl(data, *flags):
    """Converts a file with libjxl's own program, which can write what imagecodecs can't."""
    if not shutil.which("cjxl"):
        pytest.skip("needs cjxl")
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in"), Path(folder, "out.jxl")
        source.write_bytes(data)
        subprocess.run(["cjxl", source, result, "-e", "3", *flags], check=True, capture_output=True)
        return result.read_bytes()
