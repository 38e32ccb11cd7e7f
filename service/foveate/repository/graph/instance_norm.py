"""Moves InstanceNorm between its three forms: ONNX's, NVIDIA's plugin node and ours."""

from collections import Counter
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from foveate.errors import ModelError
from foveate.repository.graph import editing

PLUGIN = "FoveateInstanceNorm"
NATIVE = "InstanceNormalization"
_NVIDIA = "InstanceNormalization_TRT"
_EPSILON = 1e-5


def has_instance_norm(model: onnx.ModelProto) -> bool:
    return any(node.op_type in (NATIVE, _NVIDIA) for node in model.graph.node)


def expand_tensorrt_nodes(model: onnx.ModelProto) -> None:
    """Rewrites NVIDIA's plugin nodes as plain ONNX, which every back end runs."""
    graph = model.graph
    while found := [i for i, node in enumerate(graph.node) if node.op_type == _NVIDIA]:
        node = graph.node[found[0]]
        plain = _expand(graph, node, _channels(model, node.input[0]))
        editing.replace(graph.node, [*graph.node[: found[0]], *plain, *graph.node[found[0] + 1 :]])
    domains = {"", "ai.onnx", *(node.domain for node in graph.node)}
    editing.replace(model.opset_import, (o for o in model.opset_import if o.domain in domains))


def _channels(model: onnx.ModelProto, name: str) -> int | None:
    # Inference stops at an unknown node, so it runs again for each one.
    known = onnx.ModelProto()
    known.CopyFrom(model)
    editing.replace(known.graph.node, (n for n in model.graph.node if n.op_type != _NVIDIA))
    graph = onnx.shape_inference.infer_shapes(known).graph
    shapes = [editing.shape_of(v) for v in (*graph.value_info, *graph.input) if v.name == name]
    return shapes[0][1] if shapes and len(shapes[0]) > 1 else None


def _expand(graph: onnx.GraphProto, node: NodeProto, channels: int | None) -> list[NodeProto]:
    fields = editing.attributes_of(node)
    output = node.output[0]
    # NVIDIA documents `scale` and reads `scales`.
    scale, bias = _floats(fields.get("scales", fields.get("scale"))), _floats(fields.get("bias"))
    title = f"{_NVIDIA} node {node.name or output!r}"
    if len(scale) != len(bias) or not len(scale):
        raise ModelError(f"{title} has {len(scale)} scales and {len(bias)} biases")
    if channels not in (None, len(scale)):
        raise ModelError(f"{title} has {len(scale)} scales for {channels} channels")

    inputs = [
        node.input[0],
        editing.add_constant(graph, f"{output}/scale", scale),
        editing.add_constant(graph, f"{output}/bias", bias),
    ]
    normalized = f"{output}/normalized" if fields.get("relu") else output
    nodes = [helper.make_node(NATIVE, inputs, [normalized], node.name, epsilon=epsilon_of(node))]
    if fields.get("relu"):
        slope = float(fields.get("alpha", 0))
        nodes.append(helper.make_node("LeakyRelu", [normalized], [output], alpha=slope))
    return nodes


def _floats(value: TensorProto | list[float] | None) -> np.ndarray:
    values = numpy_helper.to_array(value) if isinstance(value, TensorProto) else value or []
    return np.asarray(values, np.float32).reshape(-1)


def use_plugin(model: onnx.ModelProto) -> None:
    """Makes each InstanceNorm, with the ReLU after it if that is its only reader, one of ours."""
    graph = model.graph
    readers = Counter(name for node in graph.node for name in node.input)
    readers.update(value.name for value in graph.output)
    activations = {
        node.input[0]: node
        for node in graph.node
        if node.op_type in ("Relu", "LeakyRelu") and readers[node.input[0]] == 1
    }
    nodes = []
    fused = set()
    for node in graph.node:
        if node.op_type == NATIVE:
            last = activations.get(node.output[0], node)
            fused.add(last.output[0])
            fields: dict[str, Any] = {"epsilon": epsilon_of(node), "slope": negative_slope(last)}
            fields["plugin_version"] = "1"
            nodes.append(helper.make_node(PLUGIN, node.input, last.output, node.name, **fields))
        elif node.output[0] not in fused:
            nodes.append(node)
    editing.replace(graph.node, nodes)


def epsilon_of(norm: NodeProto) -> float:
    return float(editing.attributes_of(norm).get("epsilon", _EPSILON))


def negative_slope(last: NodeProto) -> float:
    """What a node multiplies negative values by. It is 1 for any node that is no ReLU."""
    if last.op_type == "LeakyRelu":
        return float(editing.attributes_of(last).get("alpha", 0.01))
    return 0.0 if last.op_type == "Relu" else 1.0
