"""Gives the HEIC decoder files with a mutated tile or mutated boxes, in batches beside good ones.

It fails if a file's pixels are not the CPU's, or if a mutated file's result depends on the file
before it. Run it under `compute-sanitizer --tool memcheck --error-exitcode 9` too.
"""

import random
from collections import Counter

import numpy as np

from bench import fuzzing, heic_files
from bench.jpeg_files import scene
from foveate.errors import RequestError
from foveate.images.geometry import Box

_TILE = 256
_SIZE = (_TILE, _TILE)


def on_the_gpu():
    """Makes a function that gives the BGR pixels for each file and box, or None if declined."""
    from bench import device
    from foveate.backends.cuda.decoders.heic.decoder import HeicDecoder

    decoder = HeicDecoder()
    return lambda requests: device.decode(decoder, [heic_files.claim(*each) for each in requests])


def fuzz(decode, count, batch_size, seed=0):
    """Counts the outcomes. Each batch is decoded forwards and then backwards."""
    rng, outcomes = random.Random(seed), Counter()
    tiles = [heic_files.saved(scene(*_SIZE, each), tile_size=0) for each in range(8)]
    good = [heic_files.as_grid([tile], (2 * _TILE, _TILE)) for tile in tiles[:4]]
    expected = {file: heic_files.cpu_bgr(file) for file in good}
    for first in range(0, count, batch_size):
        files = [_mutated(rng.choice(tiles), rng) for _ in range(min(batch_size, count - first))]
        rng.shuffle(requests := [(file, None) for file in files + good])
        results = zip(requests, decode(requests), decode(requests[::-1])[::-1], strict=True)
        for (file, _), once, again in results:
            if not np.array_equal(once, again):
                outcomes["WRONG: depends on the file before"] += 1
            elif file in expected:
                outcomes["good" if np.array_equal(once, expected[file]) else "WRONG: good"] += 1
            else:
                outcomes["declined" if once is None else _judge(file, once)] += 1
    return outcomes


def _mutated(tile, rng):
    """Each has a crop, a turn and a mirror of its own, so that the kernel takes many paths."""
    box = Box(*(2 * rng.randrange(start, start + 32) for start in (0, 0, 97, 97)))
    turn, mirror = (b"irot", bytes([rng.randrange(4)])), (b"imir", bytes([rng.randrange(2)]))
    properties = heic_files.crop(_SIZE, box), turn, mirror
    if rng.randrange(4):
        start, _, body = tile.partition(b"mdat")
        unit = fuzzing.damaged(body[4:], rng)
        return heic_files.as_grid(
            [start + b"mdat" + len(unit).to_bytes(4) + unit], _SIZE, properties
        )
    file = heic_files.as_grid([tile], _SIZE, properties)
    boxes = file.rindex(b"meta") - 4
    return file[:boxes] + fuzzing.damaged(file[boxes:], rng)


def _judge(file, pixels):
    try:
        expected = heic_files.cpu_bgr(file)
    except RequestError:
        return "WRONG: the CPU refuses it"
    is_close = pixels.shape == expected.shape and np.abs(np.int16(pixels) - expected).max() <= 1
    return "as the CPU" if is_close else "WRONG: unlike the CPU"


def main():
    arguments = fuzzing.parser("bench.heic_fuzz", __doc__).parse_args()
    return fuzzing.report(fuzz(on_the_gpu(), arguments.count, arguments.batch, arguments.seed))


if __name__ == "__main__":
    raise SystemExit(main())
