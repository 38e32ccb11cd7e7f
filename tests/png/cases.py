"""The files that the PNG kernels are tested on, both on the CPU and on a GPU."""

import zlib

import cv2
import numpy as np

from bench import png_files
from bench.jpeg_files import scene
from bench.png_files import STRATEGIES, by_zlib, generated
from foveate.images import png_chunks
from foveate.images.png_chunks import GREY, GREY_ALPHA, PALETTE, RGB, RGBA, Header, chunk

GOOD = generated(45, 31)
ONE_ROW = Header(4, 1, 8, GREY)


def _with(compressors):
    return [generated(211, 157, compress=each, seed=seed) for seed, each in enumerate(compressors)]


def _flushed(rows, step=2000):
    """Each flush adds an empty stored block, as streaming encoders do."""
    compressor = zlib.compressobj()
    parts = (
        compressor.compress(rows[at : at + step]) + compressor.flush(zlib.Z_SYNC_FLUSH)
        for at in range(0, len(rows), step)
    )
    return b"".join(parts) + compressor.flush()


def _unfiltered(samples, kind, metadata=b""):
    rows = np.pad(samples.astype(np.uint8).reshape(len(samples), -1), ((0, 0), (1, 0)))
    header = Header(samples.shape[1], len(samples), 8, kind)
    return png_chunks.write(header, [zlib.compress(rows.tobytes(), 9)], metadata)


def _every_opacity():
    level, opacity = np.mgrid[:256, :256]
    return [
        _unfiltered(np.dstack([level, opacity]), GREY_ALPHA),
        _unfiltered(np.dstack([level, 255 - level, level // 2, opacity]), RGBA),
    ]


def _odd_metadata():
    levels, colours = np.arange(256).reshape(16, 16), np.indices((2, 2, 2)).reshape(3, 2, 4).T
    short = chunk(b"PLTE", bytes(range(30)))
    keys = b"\0\1\0\0\0\1", b"\1\1\0\0\0\1", b"\0\1", b"\0\0\0\0\0\0\0\1"
    return [
        _unfiltered(levels, PALETTE, short),
        _unfiltered(levels % 10, PALETTE, short + chunk(b"tRNS", b"\xff\0")),
        _unfiltered(levels, PALETTE, short + chunk(b"tRNS", bytes(range(100)))),
        _unfiltered(levels, GREY, chunk(b"tRNS", b"\0\7")[:-1] + b"?"),
        *(_unfiltered(colours, RGB, chunk(b"tRNS", key)) for key in keys),
    ]


def _far_matches():
    noise = np.random.default_rng(0).integers(0, 256, (128, 255))
    file = _unfiltered(np.tile(noise[:126], (4, 1)), GREY)
    rows = np.pad(np.tile(noise, (3, 1)), ((0, 0), (1, 0))).astype(np.uint8).tobytes()
    stream = png_files.by_libdeflate(12)(rows)  # zlib does not reach the whole window
    return [file, png_chunks.write(Header(255, 384, 8, GREY), [stream])]


def _fixed_block(*codes):
    """Makes a stream of one block from its Huffman codes, as text, for a row of five zeros."""
    bits = "110" + "".join(codes) + "0000000"
    block = int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")
    return b"\x78\x01" + block + zlib.adler32(bytes(5)).to_bytes(4)


def _row(stream):
    return png_chunks.write(ONE_ROW, [stream])


ZERO, FOUR_LONG, ONE_BACK, TWO_BACK = "00110000", "0000010", "00000", "00001"
ZEROS = zlib.compress(bytes(5))

TAKEN = {
    "kinds": lambda: [
        generated(width, 9, *kind, seed=width + seed)
        for kind in png_files.KINDS
        for width in (1, 2, 3, 4, 5, 31, 32, 33)
        for seed in (0, 1)
    ],
    "zlib": lambda: _with(by_zlib(level, each) for level in range(10) for each in STRATEGIES),
    "small windows and blocks": lambda: _with([by_zlib(window=9), by_zlib(memory=4), _flushed]),
    "libdeflate": lambda: _with(map(png_files.by_libdeflate, range(13))),
    "zopfli": lambda: _with([png_files.by_zopfli]),
    "libpng": lambda: [cv2.imencode(".png", scene(400, 300))[1].tobytes()],
    "chunks": lambda: [generated(40, 30, idat_bytes=size) for size in (1, 2, 3, 5, 1000)],
    "empty chunks": lambda: [png_chunks.write(ONE_ROW, [b"", ZEROS[:3], b"", b"", ZEROS[3:], b""])],
    "several bands": lambda: [generated(7, 1025, *kind) for kind in png_files.KINDS],
    "longest sides": lambda: [generated(16384, 2), generated(2, 16384)],
    "flat": lambda: [_unfiltered(np.zeros((700, 900, 3)), RGB)],
    "screenshot": lambda: [png_files.saved(png_files.screenshot(800, 600))],
    "far matches": _far_matches,
    "opacities": _every_opacity,
    "odd metadata": _odd_metadata,
    "by hand": lambda: [_row(_fixed_block(ZERO, FOUR_LONG, ONE_BACK))],
    "wrong CRC, which the CPU ignores too": lambda: [GOOD[:-16] + bytes(4) + GOOD[-12:]],
}

# The front end claims each of these, so it is the kernels that decline it.
DECLINED = {
    "wrong checksum": lambda: _row(ZEROS[:-1] + b"?"),
    "too few rows": lambda: _row(zlib.compress(bytes(4))),
    "too many rows": lambda: _row(zlib.compress(bytes(100_000))),
    "too long a stored block": lambda: _row(zlib.compress(bytes(6), 0)),
    "cut off": lambda: generated(99, 99, compress=lambda rows: zlib.compress(rows)[:-99]),
    "bytes after the end": lambda: _row(ZEROS + ZEROS[-4:]),
    "unknown filter": lambda: _row(zlib.compress(b"\5" + bytes(4))),
    "unknown block": lambda: _row(b"\x78\x01\x07" + ZEROS[3:]),
    "preset dictionary": lambda: _row(b"\x78\x20" + ZEROS[2:]),
    "match before the start": lambda: _row(_fixed_block(ZERO, FOUR_LONG, TWO_BACK)),
    "unknown distance": lambda: _row(_fixed_block(ZERO, FOUR_LONG, "11110")),
    "unknown length": lambda: _row(_fixed_block(ZERO, "11000110", ONE_BACK)),
    "thousands of blocks": lambda: generated(99, 99, compress=lambda rows: _flushed(rows, 4)),
}


def assert_as_the_cpu(files, results):
    for index, (file, pixels) in enumerate(zip(files, results, strict=True)):
        assert pixels is not None, f"file {index} was declined"
        assert np.array_equal(pixels, png_files.cpu_bgr(file)), f"file {index} differs"
