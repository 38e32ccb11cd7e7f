"""Gives a decoder mutated files, in batches beside good ones, and judges its pixels."""

import argparse
import random
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foveate.errors import RequestError
from foveate.images.decode import decode as decode_file
from foveate.images.decode import decode_regions

_GOOD_IN_BATCH = 8


class Format(NamedTuple):
    mutated: Callable
    """Takes a file and a `random.Random`, and gives the file with a few faults."""
    reference: Callable
    """Gives the BGR pixels that the CPU makes of a file, or raises its refusal."""


def cpu_bgr(file, format, box=None):
    (picture,) = decode_regions(file, format, [box]) if box else [decode_file(file, format)]
    return np.frombuffer(picture.bgr, np.uint8).reshape(picture.height, picture.width, 3)


def damaged(data, rng):
    """Gives the bytes with a few faults, near their start or anywhere."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 1, 2, 5))):
        at = rng.randrange(min(len(data), rng.choice((64, len(data)))) or 1)
        length = rng.choice((1, 2, 8, 64, 1024))
        match rng.randrange(7):
            case 0 | 1 | 2:
                data[at : at + 1] = [byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1]]
            case 3:
                data[at : at + length] = rng.randbytes(len(data[at : at + length]))
            case 4:
                del data[at : at + length]
            case 5:
                data[at:at] = data[at : at + rng.choice((1, 2, 4))] * length
            case 6:
                del data[at:]
    return bytes(data)


def fuzz(decode, format, originals, count, batch_size, seed=0):
    """Counts the outcomes. `decode` gives pixels for each file that it does not decline."""
    rng = random.Random(seed)
    expected = {file: format.reference(file) for file in originals}
    outcomes = Counter()
    for first in range(0, count, batch_size):
        chosen = rng.choices(originals, k=min(batch_size, count - first))
        batch = [(format.mutated(file, rng), None) for file in chosen]
        batch += [(file, expected[file]) for file in rng.choices(originals, k=_GOOD_IN_BATCH)]
        rng.shuffle(batch)
        for (file, good), pixels in zip(batch, decode([file for file, _ in batch]), strict=True):
            if good is not None:
                outcomes["good" if np.array_equal(pixels, good) else "WRONG: good"] += 1
            elif isinstance(pixels, np.ndarray):
                outcomes[_judge(format, file, pixels)] += 1
            else:
                outcomes["declined"] += 1
    return outcomes


def _judge(format, file, pixels):
    try:
        expected = format.reference(file)
    except (OSError, RequestError):
        return "WRONG: the CPU refuses it"
    return "as the CPU" if np.array_equal(pixels, expected) else "WRONG: unlike the CPU"


def parser(module, description):
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("--count", type=int, default=100_000, help="of mutated files")
    parser.add_argument("--batch", type=int, default=120, help="mutated files at once")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def report(outcomes):
    """Prints the outcomes, and returns the exit status."""
    print(dict(outcomes))
    return any(outcome.startswith("WRONG") for outcome in outcomes)
