"""Reads a style of the fast-neural-style family as a list of layers, which our kernels can run.

Such a graph is one chain. Each link may upsample and pad, and then has a convolution, an
InstanceNorm, perhaps a ReLU, and perhaps a sum with an earlier link. The last has no norm.
"""

from collections import deque
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from foveate.errors import ModelError
from foveate.repository.graph import editing, files, instance_norm
from foveate.repository.manifest import Manifest
from foveate.tasks.stylize import Output

Padding = Literal["zeros", "reflect", "edge"]
_PADDINGS: dict[bytes, Padding] = {b"constant": "zeros", b"reflect": "reflect", b"edge": "edge"}
_WINDOWS, _STRIDES = (1, 3, 5, 7, 9), (1, 2)
# With these ways to place and round a coordinate, a whole factor just repeats each pixel.
_REPEATING = [(b"asymmetric", b"floor"), (b"half_pixel", b"round_prefer_floor")]


class OtherFamily(ModelError):
    """The graph is not such a chain. The message names what breaks it."""


class Norm(NamedTuple):
    scale: np.ndarray
    bias: np.ndarray
    epsilon: float
    slope: float
    """What negative results are multiplied by: 0 is a ReLU, and 1 is no activation."""
    residual: int | None
    """The earlier layer whose output is then added."""


class Layer(NamedTuple):
    upsampling: int
    padding: Padding
    """It is half a window wide."""
    weights: np.ndarray
    """By output channel, input channel, row and column."""
    bias: np.ndarray
    stride: int
    size: Fraction
    """The output's sides, as a share of the picture's."""
    norm: Norm | None = None


def read_layers(normalized: onnx.ModelProto, manifest: Manifest) -> list[Layer]:
    """Raises OtherFamily if the graph is no such chain."""
    return _Reader(normalized, Output.model_validate(manifest.output).multiple).read()


class _Reader:
    """Takes the nodes that depend on the picture one by one, in the order of the chain."""

    def __init__(self, model: onnx.ModelProto, multiple: int) -> None:
        nodes, self._constants = _split(model)
        self._nodes = deque(nodes)
        self._multiple = multiple
        self._tensor = model.graph.input[0].name
        self._layers: list[Layer] = []
        self._outputs: dict[str, int] = {}

    def read(self) -> list[Layer]:
        layer = self._convolution(Fraction(1))
        while norm := self._norm(layer):
            self._outputs[self._tensor] = len(self._layers)
            self._layers.append(layer._replace(norm=norm))
            layer = self._convolution(layer.size)
        while node := self._take("Add", "Sub", "Mul", "Div"):
            layer = self._fold(node, layer)
        if self._nodes:
            raise _unlike(self._nodes[0])
        if not self._layers or layer.size != 1 or len(layer.weights) != 3:
            raise OtherFamily("the graph's layers do not lead through a norm to a picture")
        return [*self._layers, layer]

    def _take(self, *operators: str) -> NodeProto | None:
        """The next node, if it is one of these and carries the chain on."""
        node = self._nodes[0] if self._nodes else None
        if not node or node.op_type not in operators or self._tensor not in node.input:
            return None
        self._tensor = node.output[0]
        return self._nodes.popleft()

    def _operand(self, node: NodeProto, index: int, default: object = None) -> np.ndarray:
        name = node.input[index] if index < len(node.input) else ""
        if (value := self._constants.get(name) if name else default) is None:
            raise _unlike(node)
        return np.asarray(value)

    def _convolution(self, size: Fraction) -> Layer:
        upsampling = self._upsampling()
        pad = self._take("Pad")
        if not (node := self._take("Conv")):
            raise (
                _unlike(self._nodes[0]) if self._nodes else OtherFamily("the graph ends in a norm")
            )
        weights, attributes = self._operand(node, 1), editing.attributes_of(node)
        window, stride = weights.shape[-1], attributes.get("strides", [1])[0]
        margins = [window // 2] * 4
        plain = {
            "strides": [stride] * 2,
            "dilations": [1, 1],
            "group": 1,
            "auto_pad": b"NOTSET",
            "pads": [0] * 4 if pad else margins,
        }
        given = plain | {"pads": [0] * 4} | attributes
        if (
            any(given[name] != value for name, value in plain.items())
            or weights.shape[2:] != (window, window)
            or window not in _WINDOWS
            or stride not in _STRIDES
        ):
            raise _unlike(node)
        least = self._multiple * size * upsampling  # a picture's sides are twice this at least
        if least % stride or 2 * least <= window // 2:
            raise OtherFamily("the graph shrinks a picture by more than output.multiple allows")
        padding = self._padding(pad, window // 2) if pad else "zeros"
        bias = self._operand(node, 2, np.zeros(len(weights)))
        return Layer(upsampling, padding, weights, bias, stride, size * upsampling / stride)

    def _upsampling(self) -> int:
        if not (node := self._take("Resize")):
            return 1
        scales, attributes = self._operand(node, 2).tolist(), editing.attributes_of(node)
        factor = int(max(scales, default=1))
        way = (
            attributes.get("coordinate_transformation_mode", b"half_pixel"),
            attributes.get("nearest_mode", b"round_prefer_floor"),
        )
        is_nearest = attributes.get("mode", b"nearest") == b"nearest" and way in _REPEATING
        if not is_nearest or scales != [1, 1, factor, factor] or "axes" in attributes:
            raise _unlike(node)
        return factor

    def _padding(self, node: NodeProto, margin: int) -> Padding:
        padding = _PADDINGS.get(editing.attributes_of(node).get("mode", b"constant"))
        is_even = self._operand(node, 1).tolist() == [0, 0, margin, margin] * 2
        if not padding or not is_even or self._operand(node, 2, 0).any() or any(node.input[3:]):
            raise _unlike(node)
        return padding

    def _norm(self, layer: Layer) -> Norm | None:
        if not (node := self._take(instance_norm.NATIVE)):
            return None
        slope = instance_norm.negative_slope(self._take("Relu", "LeakyRelu") or node)
        scale, bias = self._operand(node, 1), self._operand(node, 2)
        return Norm(scale, bias, instance_norm.epsilon_of(node), slope, self._residual(layer))

    def _residual(self, layer: Layer) -> int | None:
        if not (node := self._take("Add")):
            return None
        for index in (self._outputs[name] for name in node.input if name in self._outputs):
            earlier = self._layers[index]
            if (earlier.size, len(earlier.weights)) == (layer.size, len(layer.weights)):
                return index
        raise _unlike(node)

    def _fold(self, node: NodeProto, layer: Layer) -> Layer:
        """The last layer, followed by arithmetic with a number for each channel."""
        operand = self._operand(node, 1)
        if operand.size != 1 and operand.shape[-3:] != (len(layer.bias), 1, 1):
            raise _unlike(node)
        numbers = operand.reshape(-1).astype(float)
        if node.op_type in ("Add", "Sub"):
            return layer._replace(
                bias=layer.bias + (numbers if node.op_type == "Add" else -numbers)
            )
        gain = numbers if node.op_type == "Mul" else 1 / numbers
        weights = layer.weights * gain.reshape(-1, 1, 1, 1)
        return layer._replace(weights=weights, bias=layer.bias * gain)


def _split(model: onnx.ModelProto) -> tuple[list[NodeProto], dict[str, np.ndarray]]:
    """The nodes that depend on the picture, and the values of the tensors that do not.

    PyTorch's exporter computes even a constant padding with a dozen nodes.
    """
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    known, fixed, chain = {"", *constants}, [], []
    for node in graph.node:
        if known.issuperset(node.input) and node.op_type not in ("If", "Loop"):
            known.update(node.output)
            fixed.append(node)
        else:
            chain.append(node)
    if names := [name for node in fixed for name in node.output if name]:
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        part = helper.make_graph(fixed, "constants", [], outputs, graph.initializer)
        alone = helper.make_model(
            part, opset_imports=model.opset_import, ir_version=model.ir_version
        )
        constants |= zip(names, files.open_session(alone).run(names, {}), strict=True)
    return chain, constants


def _unlike(node: NodeProto) -> OtherFamily:
    return OtherFamily(f"foveate has no kernel for this {node.op_type} ({node.output[0]})")
