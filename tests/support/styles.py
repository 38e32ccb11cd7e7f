"""Small style nets of the fast-neural-style family, and their layers in plain NumPy."""

from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foveate.repository.graph.layers import Layer
from tests.support import models, norms
from tests.support.models import node

# Inputs, outputs, window, stride, upsampling and padding. The first seven are those of `mosaic`.
CONVOLUTIONS = [
    (3, 32, 9, 1, 1, "reflect"),
    (32, 64, 3, 2, 1, "reflect"),
    (64, 128, 3, 2, 1, "reflect"),
    (128, 128, 3, 1, 1, "reflect"),
    (128, 64, 3, 1, 2, "reflect"),
    (64, 32, 3, 1, 2, "reflect"),
    (32, 3, 9, 1, 1, "reflect"),
    (20, 44, 5, 2, 1, "zeros"),
    (8, 256, 1, 1, 3, "zeros"),
    (12, 6, 7, 2, 2, "edge"),
]


def random_layer(inputs, outputs, side, stride, upsampling, padding):
    """Its weights are exact in FP16."""
    random = np.random.default_rng(0)
    weights = random.normal(0, 1 / side / inputs**0.5, (outputs, inputs, side, side))
    bias = random.normal(size=outputs)
    size = Fraction(upsampling, stride)
    return Layer(upsampling, padding, weights.astype("f2").astype("f4"), bias, stride, size)


def convolve(x, layer):
    """Takes and gives one picture with the channels last, as kernels/convolution.cu does."""
    side, mode = layer.weights.shape[-1], layer.padding.replace("zeros", "constant")
    x = x.astype(float).repeat(layer.upsampling, 0).repeat(layer.upsampling, 1)
    padded = np.pad(x, [(side // 2,) * 2] * 2 + [(0, 0)], mode)
    windows = sliding_window_view(padded, (side, side), (0, 1))[:: layer.stride, :: layer.stride]
    return np.tensordot(windows, layer.weights, [(2, 3, 4), (1, 2, 3)]) + layer.bias


def run_layers(planes, layers):
    """Takes and gives NCHW, as the graph does."""
    outputs = []
    for layer in layers:
        y = convolve((outputs[-1] if outputs else planes)[0].transpose(1, 2, 0), layer)
        y = y.transpose(2, 0, 1)[np.newaxis]
        if norm := layer.norm:
            y = norms.instance_norm(y, norm.scale, norm.bias, norm.slope, norm.epsilon)
            y = y if norm.residual is None else y + outputs[norm.residual]
        outputs.append(y)
    return outputs[-1]


def family_net(padding="reflect", nvidia=False, width=6):
    """It halves the picture twice, has two residual blocks, and ends by setting the range.

    With `nvidia`, its norms are `InstanceNormalization_TRT` nodes. With the padding "own", each
    convolution pads with zeros itself.
    """
    random, nodes, constants = np.random.default_rng(0), [], {}

    def add(operator, *inputs, **attributes):
        name = f"{operator}{len(nodes)}"
        fixed = {f"{name}/{i}": x for i, x in enumerate(inputs) if not isinstance(x, str)}
        constants.update(fixed)
        names = [x if isinstance(x, str) else f"{name}/{i}" for i, x in enumerate(inputs)]
        nodes.append(node(operator, names, [name], **attributes))
        return name

    def convolution(x, inputs, outputs, side, stride=1):
        margin = side // 2
        if padding != "own":
            x = add("Pad", x, np.array([0, 0, margin, margin] * 2), mode=padding)
        weights = random.normal(0, 1 / side / inputs**0.5, (outputs, inputs, side, side))
        bias, pads = random.normal(size=outputs), [margin * (padding == "own")] * 4
        return add(
            "Conv", x, np.float32(weights), np.float32(bias), strides=[stride] * 2, pads=pads
        )

    def layer(x, inputs, outputs, side=3, stride=1, relu=True):
        x = convolution(x, inputs, outputs, side, stride)
        scale, bias = np.float32(random.uniform([[0.5], [-0.3]], [[1.5], [0.3]], (2, outputs)))
        if nvidia:
            fields = {"scales": scale.tolist(), "bias": bias.tolist(), "relu": int(relu)}
            return add("InstanceNormalization_TRT", x, **fields, alpha=0.1, epsilon=1e-3)
        x = add("InstanceNormalization", x, scale, bias)
        return add("Relu", x) if relu else x

    x = layer(layer("input", 3, width, 9), width, 2 * width, stride=2)
    x = layer(x, 2 * width, deep := 4 * width, stride=2)
    for _ in range(2):
        x = add("Add", layer(layer(x, deep, deep), deep, deep, relu=False), x)
    for inputs in (deep, 2 * width):
        x = layer(add("Resize", x, "", np.float32([1, 1, 2, 2])), inputs, inputs // 2)
    x = add("Sub", convolution(x, width, 3, 9), np.float32([-3, -4, -3.5]).reshape(3, 1, 1))
    x = add("Mul", x, np.float32(35))
    shape = ["N", 3, "H", "W"]
    return models.graph(nodes, {"input": shape}, {x: shape}, constants)
