"""Gives a decoder mutated files, in batches beside good ones, and judges its pixels."""

import argparse
import random
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foveate.errors import RequestError

_GOOD_IN_BATCH = 8


class Format(NamedTuple):
    mutated: Callable
    """Takes a file and a `random.Random`, and gives the file with a few faults."""
    reference: Callable
    """Gives the BGR pixels that the CPU makes of a file, or raises its refusal."""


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
