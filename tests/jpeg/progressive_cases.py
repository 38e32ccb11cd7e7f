"""Progressive files that the decoder must take or decline, on the CPU and the GPU alike."""

from functools import partial

import numpy as np

from bench import jpeg_files, jpeg_scripts
from bench.jpeg_files import SAMPLINGS, Jpeg, scene, segment
from bench.jpeg_scripts import MOZJPEG, Scan
from foveate.backends.cuda.decoders.jpeg import layout, program
from tests.jpeg import cases
from tests.jpeg.cases import by_pillow, edited, noise

encode = partial(jpeg_files.encode, progressive=True)

GOOD = encode(scene(200, 150))
_RESTARTING = encode(scene(200, 150), restart_mcus=5)
_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_DC, _AC = Scan((0,), 0, 0), Scan((0,), 1, 63)


def _scripted(*script, sampling="grey", side=24):
    return jpeg_scripts.encode(scene(side, side), script, sampling)


def _before_last_scan(jpeg, insert):
    head, marker, tail = jpeg.data.rpartition(_SCAN)
    return jpeg._replace(data=head + insert + marker + tail)


def _one_by_one(dc_low):
    """A scan for each coefficient, and one more for each low bit of the DC value."""
    script = [_DC._replace(low=dc_low), *(Scan((0,), k, k) for k in range(1, 64))]
    return script + [Scan((0,), 0, 0, low + 1, low) for low in range(dc_low)][::-1]


def _in_passes(passes):
    """A whole tile, for which the limit on passes is exact."""
    script = [*_one_by_one(0)[: passes - 1], Scan((0,), passes - 1, 63)]
    return _scripted(*script, side=program.TILE_SIDE)


def _bit_by_bit(first, last):
    refining = [Scan((0,), first, last, low + 1, low) for low in range(13)]
    return [Scan((0,), first, last, 0, 13), *refining[::-1]]


def handmade(*ac_scans, factor=1):
    """One grey block, with scans of its whole AC band, each a string of bits.

    The codes 0, 10, 110, 1110 and 11110 end the block, bring a value of 1 bit, bring one of 10
    bits, bring one of 1 bit after 15 zeros, and end two or three blocks.
    """
    parts = [
        segment(0xDB, bytes([0, *[factor] * 64])),
        segment(0xC2, b"\x08\0\x08\0\x08\x01\x01\x11\x00"),
        segment(0xC4, bytes([0x00, 1, *[0] * 15, 0])),
        segment(0xC4, bytes([0x10, *[1] * 5, *[0] * 11, 0, 1, 10, 0xF1, 0x10])),
        segment(0xDA, b"\x01\x01\x00\x00\x00\x00") + b"\x7f",
    ]
    high = 0
    for low, bits in zip(reversed(range(len(ac_scans))), ac_scans, strict=True):
        parts.append(segment(0xDA, b"\x01\x01\x00\x01\x3f" + bytes([high << 4 | low])))
        parts.append(jpeg_scripts.stuffed(bits.replace(" ", "")))
        high = low
    return Jpeg.of(b"".join([b"\xff\xd8", *parts, _END]))


TAKEN = {
    "libjpeg's script at every quality": lambda: jpeg_files.assorted(500, 60, progressive=True),
    "mozjpeg's script": lambda: [
        jpeg_scripts.encode(scene(150, 100), MOZJPEG, sampling) for sampling in SAMPLINGS[1:]
    ],
    "random scripts": lambda: jpeg_scripts.assorted(60, 70) + jpeg_scripts.assorted(5, 200),
    "the longest scripts": lambda: [
        _scripted(*_one_by_one(0)),
        _in_passes(program.MAX_PASSES),
        _scripted(*_bit_by_bit(0, 0), *_bit_by_bit(1, 63), side=136),
    ],
    "narrow and tile-sized": lambda: [
        encode(noise(width, height), sampling)
        for sampling in SAMPLINGS
        for width in (1, 4, 5, 8, 9, 64, 65)
        for height in (1, 8, 9, 17, 65)
    ],
    "strips": lambda: [encode(noise(layout.MAX_SIDE, 2)), encode(noise(2, layout.MAX_SIDE))],
    "long scans": lambda: [
        encode(scene(500, 400), sampling, 97, restart_mcus)
        for sampling, restart_mcus in (("420", 0), ("444", 1), ("422", 57), ("grey", 3000))
    ],
    "noise with no end of block": lambda: [encode(noise(200, 200), "420", 100)],
    "flat areas": lambda: [
        encode(jpeg_files.product_shot(800, 600)),
        encode(np.zeros((1500, 1500, 3), np.uint8), "grey"),  # more blocks than one run can hold
    ],
    "unusual but harmless": lambda: [
        GOOD._replace(data=GOOD.data + _RESTARTING.data),
        _before_last_scan(GOOD, segment(0xFE, _RESTARTING.data)),
        _before_last_scan(GOOD, segment(0xDB, bytes(65))),  # too late to count
        _before_last_scan(GOOD, b"\xff" * 70),
        edited(_RESTARTING, b"\xff\xd3", b"\xff\xff\xd3"),
        edited(by_pillow("L", progressive=True), b"\x01\x01\x11\x00", b"\x01\x01\x22\x00"),
        handmade("10 1 11110 1", "1110 0 1 0"),  # a run past the last block
    ],
}

_HALF = GOOD.data[: len(GOOD.data) // 2]
_NO_LAST_SCAN = GOOD.data.rpartition(_SCAN)[0]
_COARSE = _AC._replace(low=2)
DECLINED = {
    "baseline": (lambda: cases.GOOD, "unsupported"),
    "CMYK": (lambda: by_pillow("CMYK", progressive=True), "unsupported"),
    "RGB": (lambda: by_pillow(keep_rgb=True, progressive=True), "unsupported"),
    "4:1:1": (lambda: encode(scene(64, 64), "411"), "unsupported"),
    "another size": (lambda: GOOD._replace(width=199), "unsupported"),
    "empty": (lambda: GOOD._replace(data=b""), "unsupported"),
    "no scan": (lambda: edited(GOOD, _SCAN, _END), "unsupported"),
    "a missing table": (lambda: edited(GOOD, b"\xff\xc4", b"\xff\xfe"), "unsupported"),
    "a missing bit": (lambda: GOOD._replace(data=_NO_LAST_SCAN + _END), "unsupported"),
    "a missing band": (lambda: _scripted(_DC, Scan((0,), 3, 63)), "unsupported"),
    "a missing component": (lambda: _scripted(_DC, _AC, sampling="444"), "unsupported"),
    "a band twice": (lambda: _scripted(_DC, _AC, Scan((0,), 5, 5)), "unsupported"),
    "a skipped bit": (lambda: _scripted(_DC, _COARSE, _AC._replace(high=1)), "unsupported"),
    "two bits at once": (lambda: _scripted(_DC, _COARSE, _AC._replace(high=2)), "unsupported"),
    "too many scans": (lambda: _scripted(*_one_by_one(1)), "unsupported"),
    "too many tables": (lambda: cases.with_tables(GOOD, 2), "unsupported"),
    "too many passes": (lambda: _in_passes(program.MAX_PASSES + 1), "unsupported"),
    "cut off": (lambda: GOOD._replace(data=_HALF), "bad markers"),
    "a wrong restart": (lambda: edited(_RESTARTING, b"\xff\xd3", b"\xff\xd4"), "bad markers"),
    "a stray restart": (lambda: edited(GOOD, _END, b"\xff\xd0" + _END), "bad markers"),
    "a short scan": (lambda: GOOD._replace(data=GOOD.data[:-40] + _END), "damaged"),
    "a long scan": (lambda: edited(GOOD, _END, bytes(40) + _END), "damaged"),
    "a long interval": (lambda: edited(_RESTARTING, b"\xff\xd3", b"\0\0\0\xff\xd3"), "damaged"),
    "no such code": (lambda: handmade("1111100000000000 000000000000000"), "damaged"),
    "past the band": (lambda: handmade("1110 1" * 4), "damaged"),
    "a wide refinement": (lambda: handmade("0", "110 1000000000 0"), "damaged"),
    "too bright": (lambda: handmade("110 1111111111 0", factor=8), "out of range"),
    "so bright that it wraps": (lambda: handmade("110 1000000000 0", factor=128), "out of range"),
}
