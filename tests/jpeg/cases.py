"""Baseline files that the decoder must take or decline, on the CPU and the GPU alike."""

import io

import numpy as np
from PIL import Image

from bench import jpeg_files
from bench.jpeg_files import SAMPLINGS, Jpeg, encode, scene, segment
from bench.jpeg_scripts import stuffed
from foveate.backends.cuda.decoders.jpeg import layout


def assert_as_pillow(jpegs, results):
    assert jpegs
    for index, (jpeg, pixels) in enumerate(zip(jpegs, results, strict=True)):
        assert isinstance(pixels, np.ndarray), f"file {index} was declined: {pixels}"
        assert np.array_equal(pixels, jpeg_files.pillow_bgr(jpeg)), f"file {index} differs"


def assert_most_as_pillow(decode, paths):
    """The rest must be declined."""
    jpegs = [Jpeg.of(path.read_bytes()) for path in paths]
    taken = [pair for pair in zip(jpegs, decode(jpegs), strict=True) if np.ndim(pair[1])]
    assert len(taken) > len(jpegs) / 2
    assert_as_pillow(*zip(*taken, strict=True))


def by_pillow(mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(scene(90, 70)).convert(mode).save(file, "JPEG", **options)
    return Jpeg.of(file.getvalue())


def edited(jpeg, old, new):
    assert old in jpeg.data
    return jpeg._replace(data=jpeg.data.replace(old, new, 1))


def with_tables(jpeg, segments):
    """Before its last scan, with 65 KB in each segment. None of them is used."""
    head, marker, rest = jpeg.data.rpartition(b"\xff\xda")
    tables = segment(0xDB, (b"\3" + b"\1" * 64) * 1000)
    return jpeg._replace(data=head + tables * segments + marker + rest)


def handmade(blocks, factor=1, side=8):
    """A grey row of blocks, each a string of bits.

    The DC codes 0 and 10 stand for no difference and one of 11 bits. The AC codes 0, 10 and 110
    end the block, bring a value of 10 bits, and bring one of 1 bit after 15 zeros.
    """
    size = side.to_bytes(2) + (8 * len(blocks) * 8 // side).to_bytes(2)
    parts = [
        segment(0xDB, bytes([0, *[factor] * 64])),
        segment(0xC0, b"\x08" + size + b"\x01\x01\x11\x00"),
        segment(0xC4, bytes([0x00, 1, 1, *[0] * 14, 0, 11])),
        segment(0xC4, bytes([0x10, 1, 1, 1, *[0] * 13, 0, 10, 0xF1])),
        segment(0xDA, b"\x01\x01\x00\x00\x3f\x00"),
        stuffed("".join(blocks).replace(" ", "")),
    ]
    return Jpeg.of(b"".join([b"\xff\xd8", *parts, b"\xff\xd9"]))


def noise(width, height):
    return np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)


def _never_in_step():
    """A repeating pattern, in which a reader that starts at a piece's first bit stays wrong."""
    pattern = ["0" + "10 0000000001" * values + "0" for values in (2, 3)]
    return handmade(["0 0", *pattern * (256 * 256)][:-1], side=2048)


GOOD = encode(scene(200, 150))
_RESTARTING = encode(scene(200, 150), restart_mcus=5)
_END = b"\xff\xd9"
_BRIGHT = "10 11111111111 0"  # the DC value rises by 2047

TAKEN = {
    "every quality": lambda: jpeg_files.assorted(500, 100),
    "narrow and tile-sized": lambda: [
        encode(noise(width, height), sampling)
        for sampling in SAMPLINGS
        for width in (1, 2, 3, 4, 5, 63, 64, 65, 66)
        for height in (1, 2, 3, 16, 17, 64, 65, 66)
    ],
    "strips": lambda: [encode(noise(layout.MAX_SIDE, 2)), encode(noise(2, layout.MAX_SIDE))],
    "several groups": lambda: [
        encode(scene(900, 700), sampling, 97, restart_mcus)
        for sampling, restart_mcus in (("420", 0), ("444", 1), ("422", 57), ("grey", 5000))
    ],
    "noise with no end of block": lambda: [encode(noise(200, 200), "420", 100)],
    "flat areas": lambda: [
        encode(jpeg_files.product_shot(1600, 1200), sampling, 90, restart_mcus, optimize)
        for sampling, restart_mcus, optimize in (("420", 0, 0), ("444", 0, 1), ("grey", 3, 1))
    ],
    "unusual but harmless": lambda: [
        GOOD._replace(data=GOOD.data + _RESTARTING.data),  # a second picture, as in an MPO file
        edited(GOOD, b"\xff\xdb", segment(0xE1, _RESTARTING.data) + b"\xff\xdb"),  # a thumbnail
        edited(GOOD, b"\xff\xdb", b"\xff\xff\xff\xdb"),
        edited(GOOD, b"\xff\xdb", segment(0xDB, bytes(65)) + b"\xff\xdb"),
        edited(GOOD, b"\xff\xc0", b"\xff\xc1"),
        edited(GOOD, _END, b"\xff" * 70 + _END),
        edited(_RESTARTING, b"\xff\xd3", b"\xff\xff\xd3"),
        edited(by_pillow("L"), b"\x01\x01\x11\x00", b"\x01\x01\x22\x00"),
        by_pillow(qtables=[[255] * 64, [1] * 64, [7] * 64]),
        handmade([_BRIGHT, "0 10 1000000000 110 1 0"]),
    ],
}

_HALF = GOOD.data[: len(GOOD.data) // 2]
DECLINED = {
    "progressive": (lambda: by_pillow(progressive=True), "unsupported"),
    "CMYK": (lambda: by_pillow("CMYK"), "unsupported"),
    "RGB": (lambda: by_pillow(keep_rgb=True), "unsupported"),
    "4:1:1": (lambda: encode(scene(64, 64), "411"), "unsupported"),
    "16-bit tables": (lambda: by_pillow(qtables=[[300] * 64]), "unsupported"),
    "too many tables": (lambda: with_tables(GOOD, 2), "unsupported"),
    "a missing table": (lambda: edited(GOOD, b"\xff\xc4", b"\xff\xfe"), "unsupported"),
    "another size": (lambda: GOOD._replace(width=199), "unsupported"),
    "no size": (lambda: GOOD._replace(height=0), "unsupported"),
    "empty": (lambda: GOOD._replace(data=b""), "unsupported"),
    "too long": (lambda: edited(GOOD, _END, _END + bytes(layout.MAX_FILE_BYTES)), "unsupported"),
    "cut off": (lambda: GOOD._replace(data=_HALF), "bad markers"),
    "a wrong restart": (lambda: edited(_RESTARTING, b"\xff\xd3", b"\xff\xd4"), "bad markers"),
    "a stray restart": (lambda: edited(GOOD, _END, b"\xff\xd0" + _END), "bad markers"),
    "cut off and ended": (lambda: GOOD._replace(data=_HALF + _END), "damaged"),
    "too many blocks": (lambda: edited(GOOD, _END, bytes(40) + _END), "damaged"),
    "a long interval": (lambda: edited(_RESTARTING, b"\xff\xd3", b"\0\0\0\xff\xd3"), "damaged"),
    "no such code": (lambda: handmade(["0 1110000000000000 000000000000000"]), "damaged"),
    "never in step": (_never_in_step, "unsynchronized"),
    "past the block": (lambda: handmade(["0" + "110 1" * 4]), "out of range"),
    "too bright": (lambda: handmade([_BRIGHT] * 3), "out of range"),
    "so bright that it wraps": (lambda: handmade(["10 10000000000 0"], factor=64), "out of range"),
}
