"""Files for the PNG decoder on CUDA cores, and what the CPU makes of them."""

import io
import random
import zlib

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw

from bench import fuzzing
from bench.jpeg_files import scene
from foveate.decoders import png
from foveate.images import png_chunks
from foveate.images.png_chunks import CHANNELS, GREY, PALETTE, RGB, Header, chunk
from foveate.images.upload import Upload

KINDS = [(depth, kind) for kind in (GREY, PALETTE) for depth in (1, 2, 4)]
KINDS += [(8, kind) for kind in CHANNELS]
STRATEGIES = zlib.Z_DEFAULT_STRATEGY, zlib.Z_FILTERED, zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE, zlib.Z_FIXED


def claim(file):
    return png.claim(Upload([file]))


def cpu_bgr(file):
    return fuzzing.cpu_bgr(file, "PNG")


def by_zlib(level=6, strategy=zlib.Z_DEFAULT_STRATEGY, memory=8, window=15):
    def compress(rows):
        compressor = zlib.compressobj(level, zlib.DEFLATED, window, memory, strategy)
        return compressor.compress(rows) + compressor.flush()

    return compress


def by_libdeflate(level):
    return lambda rows: bytes(imagecodecs.deflate_encode(rows, level=level))


def by_zopfli(rows):
    return bytes(imagecodecs.zopfli_encode(rows))


def filtered(plain, channels, filters):
    """Applies a filter to each row of bytes, and puts its number first."""
    padded = np.pad(plain.astype(np.int16), ((1, 0), (channels, 0)))
    left, above, corner = padded[1:, :-channels], padded[:-1, channels:], padded[:-1, :-channels]
    near = np.stack([left, above, corner])
    paeth = np.take_along_axis(near, abs(left + above - corner - near).argmin(0)[None], 0)[0]
    guess = np.choose(filters[:, None], [0, left, above, (left + above) // 2, paeth])
    return np.column_stack([filters, plain - guess]).astype(np.uint8).tobytes()


def generated(width, height, depth=8, kind=RGB, compress=zlib.compress, idat_bytes=8192, seed=0):
    """Makes a picture with every filter. At odd seeds, it has a tRNS chunk if its kind may."""
    rng, header = np.random.default_rng(seed), Header(width, height, depth, kind)
    channels = CHANNELS[kind]
    plain = np.dstack([scene(header.row_bytes, height, seed + each) for each in (0, 1)])
    plain = plain[..., :channels].reshape(height, -1)[:, : header.row_bytes - 1]
    plain[height // 2 :, len(plain[0]) // 2 :] = 1  # long matches, and the transparent colour
    metadata = b""
    if kind == PALETTE:
        metadata = chunk(b"PLTE", rng.bytes(3 * 2**depth))
    if seed % 2 and channels in (1, 3):
        metadata += chunk(b"tRNS", rng.bytes(2**depth - 1) if metadata else b"\0\1" * channels)
    stream = compress(filtered(plain, channels, rng.integers(0, 5, height)))
    parts = [stream[at : at + idat_bytes] for at in range(0, len(stream), idat_bytes)]
    return png_chunks.write(header, parts, metadata)


def assorted(count, max_side, seed=0):
    """Makes files of every kind, by every compressor but the slow zopfli."""
    rng = random.Random(seed)
    compressors = [by_zlib(level, each) for level in (0, 1, 6, 9) for each in STRATEGIES]
    compressors += [by_zlib(memory=4), *map(by_libdeflate, (1, 6, 12))]
    return [
        generated(
            *(rng.randint(1, max_side), rng.randint(1, max_side), *KINDS[index % len(KINDS)]),
            *(rng.choice(compressors), rng.choice((100, 8192)), index),
        )
        for index in range(count)
    ]


def saved(bgr, **options):
    Image.fromarray(bgr[..., ::-1]).save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def screenshot(width=1920, height=1080):
    """Text and one picture on white."""
    screen = Image.new("RGB", (width, height), "white")
    screen.paste(Image.fromarray(scene(width // 4, height // 3)), (width * 2 // 3, height // 5))
    rng = random.Random(0)
    lines = (rng.randbytes(rng.randrange(60)).hex(" ", 3) for _ in range(height // 18))
    ImageDraw.Draw(screen).text((20, 20), "\n".join(lines), "black", font_size=14)
    return np.asarray(screen)


def mutated(file, rng):
    """Damages the file itself, one chunk under a right CRC, or the rows under a right checksum."""
    header = Header.read(file)
    chunks = [[kind, file[at + 8 : at + 8 + size]] for kind, at, size in png_chunks.walk([file])]
    match rng.randrange(5):
        case 0:
            return fuzzing.damaged(file, rng)
        case 1:
            rows = zlib.decompress(b"".join(body for kind, body in chunks if kind == b"IDAT"))
            metadata = b"".join(chunk(*each) for each in chunks if each[0] in (b"PLTE", b"tRNS"))
            return png_chunks.write(header, [zlib.compress(fuzzing.damaged(rows, rng))], metadata)
    victim = rng.choice(chunks[:-1])
    victim[1] = fuzzing.damaged(victim[1], rng)
    return png_chunks.SIGNATURE + b"".join(chunk(*each) for each in chunks)
