"""Gives the HEIC decoder files with a mutated tile, each after two different good files.

It fails if a good file's pixels change, or if a mutated file's result depends on the file before
it. Run it under `compute-sanitizer --tool memcheck --error-exitcode 9` too.
"""

import random
from collections import Counter

import numpy as np

from bench import fuzzing, heic_files
from bench.jpeg_files import scene

_TILE = 256


def on_the_gpu():
    """Makes a function that gives the BGR pixels for each file and box, or None if declined."""
    from bench import device
    from foveate.backends.cuda.decoders.heic.decoder import HeicDecoder

    decoder = HeicDecoder()
    return lambda requests: device.decode(decoder, [heic_files.claim(*each) for each in requests])


def fuzz(decode, count, batch_size, seed=0):
    """Counts the outcomes. The CPU is no judge here, since it conceals damage in its own way."""
    rng, outcomes = random.Random(seed), Counter()
    tiles = [heic_files.saved(scene(_TILE, _TILE, each), tile_size=0) for each in range(8)]
    good = [heic_files.as_grid([tile], (2 * _TILE, _TILE)) for tile in tiles[:2]]
    expected = [heic_files.cpu_bgr(file) for file in good]
    for first in range(0, count, batch_size):
        files = [_mutated(rng.choice(tiles), rng) for _ in range(min(batch_size, count - first))]
        results = decode(
            [(each, None) for file in files for each in (good[0], file, good[1], file)]
        )
        for at in range(0, len(results), 4):
            before, once, between, again = results[at : at + 4]
            if not all(map(np.array_equal, (before, between), expected)):
                outcomes["WRONG: good"] += 1
            elif not np.array_equal(once, again):
                outcomes["WRONG: depends on the file before"] += 1
            else:
                outcomes["declined" if once is None else "decoded"] += 1
    return outcomes


def _mutated(tile, rng):
    start, _, body = tile.partition(b"mdat")
    unit = fuzzing.damaged(body[4:], rng)
    return heic_files.as_grid([start + b"mdat" + len(unit).to_bytes(4) + unit], (_TILE, _TILE))


def main():
    arguments = fuzzing.parser("bench.heic_fuzz", __doc__).parse_args()
    return fuzzing.report(fuzz(on_the_gpu(), arguments.count, arguments.batch, arguments.seed))


if __name__ == "__main__":
    raise SystemExit(main())
