"""Frees a style net of the picture size that it was exported at.

Exporters spell InstanceNorm as separate operators in many ways, and often write the size into
them. So they are recognized by what they compute: a run of statistics that starts from one tensor
is tried on noise, and becomes one InstanceNormalization node if it gives the same.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper

from foveate.errors import ModelError
from foveate.repository.graph import editing, files

_AVERAGING = {"ReduceMean", "ReduceSum", "GlobalAveragePool", "AveragePool"}
_AVERAGING |= {"InstanceNormalization", "MeanVarianceNormalization"}
_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Reciprocal", "Neg", "ReduceSumSquare"}
_SHAPING = {"Shape", "Gather", "Slice", "Concat", "Expand", "Tile", "Cast", "ReduceProd"}
_STATISTICS = {*_AVERAGING, *_ARITHMETIC, *_SHAPING, *editing.LAYOUT_OPS, "Constant"}
_SPREADS = (0.01, 30)  # the first shows epsilon
_TOLERANCE = 5e-3

Shape = tuple[int, ...]


class _Norm(NamedTuple):
    error: float
    axis: int
    epsilon: float
    scale: np.ndarray
    bias: np.ndarray


def fuse_instance_norms(model: onnx.ModelProto) -> int:
    """Makes each spelled-out norm one node, and counts them. The input's shape must be fixed."""
    graph, shapes = model.graph, _float_shapes(model)
    names = [graph.input[0].name, *(node.output[0] for node in graph.node)]
    return sum(_fuse(model, name, shapes) for name in names if name in shapes)


def scale_resizes(model: onnx.ModelProto) -> None:
    """Turns each resize to a fixed size into a resize by a factor."""
    graph, shapes = model.graph, _float_shapes(model)
    for node in graph.node:
        if node.op_type == "Resize" and len(node.input) == 4 and node.input[0] in shapes:
            sizes = editing.constant_value(graph, node.input[3])
            if sizes is not None and len(sizes) == 4:
                scales = np.array([1, *(sizes / shapes[node.input[0]])[1:]], np.float32)
                node.input[2] = editing.add_constant(graph, f"{node.output[0]}/scales", scales)
                del node.input[3]


def _float_shapes(model: onnx.ModelProto) -> dict[str, Shape]:
    shapes = {}
    for name, value in editing.inferred_values(model).items():
        shape, kind = editing.shape_of(value), value.type.tensor_type.elem_type
        if len(shape) == 4 and all(shape[1:]) and kind == TensorProto.FLOAT:
            shapes[name] = tuple(side or 1 for side in shape)
    return shapes


def _fuse(model: onnx.ModelProto, source: str, shapes: dict[str, Shape]) -> bool:
    graph = model.graph
    nodes = _statistics_of(graph, source)
    ends = [node for node in nodes if shapes.get(node.output[0]) == shapes[source]]
    averages = [node for node in nodes if node.op_type in _AVERAGING]
    whole = [n for n in averages if n.op_type == "InstanceNormalization" and n.input[0] in shapes]
    if not ends or len(averages) == len(whole):
        return False
    random = np.random.default_rng(0)
    noise = [random.normal(spread, spread, shapes[source]).astype("f") for spread in _SPREADS]
    with suppress(ModelError):  # a part that does not run alone is no InstanceNorm
        outputs = _run(model, nodes, source, [end.output[0] for end in ends], noise)
        epsilons = _epsilons(graph, nodes)
        for end, given in reversed(list(zip(ends, zip(*outputs, strict=True), strict=True))):
            fits = (_fit(noise, given, axis, epsilon) for axis in (1, 3) for epsilon in epsilons)
            if (best := min(fits, key=lambda fit: fit.error)).error < _TOLERANCE:
                _substitute(graph, source, end, best)
                return True
    return False


def _statistics_of(graph: GraphProto, source: str) -> list[NodeProto]:
    """The statistical nodes that need nothing but `source` and constants."""
    known = {"", source, *(tensor.name for tensor in graph.initializer)}
    derived, nodes = {source}, []
    for node in graph.node:
        if node.op_type in _STATISTICS and known.issuperset(node.input):
            known.update(node.output)
            if derived.intersection(node.input):
                derived.update(node.output)
                nodes.append(node)
    needed = {name for node in nodes for name in node.input} - derived
    for node in reversed(graph.node):
        if node.output[0] in needed:
            needed.update(node.input)
            nodes.insert(0, node)
    return nodes


def _run(
    model: onnx.ModelProto,
    nodes: list[NodeProto],
    source: str,
    ends: list[str],
    noise: list[np.ndarray],
) -> list[list[np.ndarray]]:
    read = {name for node in nodes for name in node.input}
    part = helper.make_graph(
        nodes,
        "statistics",
        [helper.make_tensor_value_info(source, TensorProto.FLOAT, noise[0].shape)],
        [helper.make_empty_tensor_value_info(name) for name in ends],
        [tensor for tensor in model.graph.initializer if tensor.name in read],
    )
    ir_version = max(model.ir_version, 4)
    alone = helper.make_model(part, opset_imports=model.opset_import, ir_version=ir_version)
    session = files.open_session(alone, steady_shape=False)
    return [files.run(session, tensor) for tensor in noise]


def _epsilons(graph: GraphProto, nodes: list[NodeProto]) -> set[float]:
    """Each small number among the nodes' constants, added under the root or outside it."""
    found = [editing.constant_value(graph, name) for node in nodes for name in node.input]
    numbers = [float(value.item()) for value in found if value is not None and value.size == 1]
    numbers += [editing.attributes_of(node).get("epsilon", 1e-5) for node in nodes]
    return {number**power for number in numbers if 0 < number < 0.1 for power in (1, 2)}


def _fit(
    noise: Sequence[np.ndarray], outputs: Sequence[np.ndarray], axis: int, epsilon: float
) -> _Norm:
    """The scale and bias with which an InstanceNorm comes nearest to `outputs`."""

    def by_channel(tensors: Sequence[np.ndarray]) -> np.ndarray:
        planes = np.stack([np.moveaxis(tensor[0], axis - 1, 0) for tensor in tensors], axis=1)
        return planes.reshape(*planes.shape[:2], -1)

    given, wanted = by_channel(noise), by_channel(outputs)
    normal = given - given.mean(2, keepdims=True)
    normal /= np.sqrt(given.var(2, keepdims=True) + epsilon)
    bias = wanted.mean((1, 2), keepdims=True)
    scale = (normal * (wanted - bias)).mean((1, 2), keepdims=True)
    scale /= (normal**2).mean((1, 2), keepdims=True)
    miss = np.sqrt(((wanted - bias - scale * normal) ** 2).mean())
    size = np.sqrt((scale**2).mean())
    return _Norm(float(miss / size) if size else np.inf, axis, epsilon, scale.ravel(), bias.ravel())


def _substitute(graph: GraphProto, source: str, end: NodeProto, norm: _Norm) -> None:
    target = end.output[0]
    first, last = (source, target) if norm.axis == 1 else (f"{target}/in", f"{target}/out")
    scale = editing.add_constant(graph, f"{target}/scale", norm.scale)
    bias = editing.add_constant(graph, f"{target}/bias", norm.bias)
    inputs = [first, scale, bias]
    new = [helper.make_node("InstanceNormalization", inputs, [last], epsilon=norm.epsilon)]
    if norm.axis == 3:
        new.insert(0, helper.make_node("Transpose", [source], [first], perm=[0, 3, 1, 2]))
        new.append(helper.make_node("Transpose", [last], [target], perm=[0, 2, 3, 1]))
    editing.replace(
        graph.node, (n for old in graph.node for n in (new if old.output[0] == target else [old]))
    )
    editing.prune(graph)
