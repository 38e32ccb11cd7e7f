"""Reads a Predictor's columns for the `quadrants` classifier."""

import numpy as np

from tests.support import models


def seen(columns):
    """Gives the four colours that the model saw in each row, which must have all 13 labels."""
    ranked = zip(columns["index"], columns["score"], strict=True)
    return np.array([models.colours(np.take(row, np.argsort(order))) for order, row in ranked])
