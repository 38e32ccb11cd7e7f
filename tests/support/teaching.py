"""Examples to teach from: vectors in clusters, and cards whose class is their bright quarter."""

import numpy as np

from foveate.repository.manifest import Manifest
from tests.support import models
from tests.support.pictures import DATA, card, encoded

PHOTOS = DATA / "teach"
QUARTERS = {"nw": 0, "ne": 1, "sw": 2, "se": 3}


class Clusters:
    """Each class lies around a centre, and varies along directions that the classes share."""

    def __init__(self, classes, spread=0.5, width=64, seed=0):
        self.random, self._spread = np.random.default_rng(seed), spread
        self._centres = self.random.normal(size=(classes, width))
        self._directions = self.random.normal(size=(12, width))

    def draw(self, counts):
        """Returns so many vectors of each class, and their classes."""
        truth = np.repeat(range(len(self._centres)), counts)
        along = self.random.normal(size=(len(truth), 12)) @ self._directions / 12**0.5
        noise = self.random.normal(size=along.shape)
        return self._centres[truth] + self._spread * (along + noise), truth


def store_base(folder, name="corners"):
    """Stores an embedder whose vector is the mean colour of each quarter."""
    manifest = Manifest(format=2, task="embed", input={"size": (32, 32)}, output={"size": 13})
    models.store(folder / name, models.quadrants(), manifest)


def bright(quarter, seed=0):
    """Returns a PNG file. The other quarters are dim, in colours that the seed chooses."""
    corners = np.random.default_rng([seed, QUARTERS[quarter]]).integers(0, 90, (4, 3))
    corners[QUARTERS[quarter]] += 160
    return encoded(card((48, 48), corners), "PNG")


def write_examples(folder, classes):
    """`classes` has each subfolder's name, with its bright quarter and its count of pictures."""
    for name, (quarter, count) in classes.items():
        (folder / name).mkdir(parents=True)
        for seed in range(count):
            (folder / name / f"{seed}.png").write_bytes(bright(quarter, seed))
    return folder
