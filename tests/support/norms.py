"""InstanceNorm in float64."""

import numpy as np


def instance_norm(x, scale, bias, slope=1.0, epsilon=1e-5):
    x = x.astype(np.float64)
    axes = tuple(range(2, x.ndim))
    normal = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)
    y = normal * np.expand_dims(scale, (0, *axes)) + np.expand_dims(bias, (0, *axes))
    return np.where(y < 0, y * slope, y)
