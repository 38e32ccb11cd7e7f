"""Small tools for changing a graph in place."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper

LAYOUT_OPS = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")
"""These operators move values about, and change none."""


def shape_of(value: ValueInfoProto) -> list[int | None]:
    return [
        dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim
    ]


def channels_last(shape: Sequence[int | None]) -> bool:
    return len(shape) == 4 and shape[3] in (1, 3) and shape[1] not in (3, shape[3])


def describe(values: Iterable[ValueInfoProto]) -> str:
    """Lists the tensors' names and shapes, for a message."""
    return ", ".join(
        f"{value.name} ({'x'.join(str(side or '?') for side in shape_of(value)) or '?'})"
        for value in values
    )


def set_shape(value: ValueInfoProto, shape: Sequence[int | str | None]) -> None:
    kind = value.type.tensor_type.elem_type
    value.CopyFrom(helper.make_tensor_value_info(value.name, kind, shape))


def real_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """Gives the inputs less the weights, which old exporters list among them."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def producers(graph: GraphProto) -> dict[str, NodeProto]:
    return {name: node for node in graph.node for name in node.output}


def constant_value(graph: GraphProto, name: str) -> np.ndarray | None:
    tensor = next((tensor for tensor in graph.initializer if tensor.name == name), None)
    if (node := producers(graph).get(name)) and node.op_type == "Constant":
        tensor = attributes_of(node).get("value")
    return None if tensor is None else numpy_helper.to_array(tensor)


def add_constant(graph: GraphProto, name: str, values: np.ndarray) -> str:
    graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def append(graph: GraphProto, op: str, *constants: np.ndarray, **attributes: Any) -> None:
    """Passes the graph's output through one more node."""
    output = graph.output[0]
    name = f"{output.name}/{op}"
    operands = [add_constant(graph, f"{name}/{i}", values) for i, values in enumerate(constants)]
    graph.node.append(helper.make_node(op, [output.name, *operands], [name], name, **attributes))
    output.name = name


def chain(
    graph: GraphProto, node: NodeProto, steps: Sequence[tuple[str, Sequence[Any]]]
) -> list[NodeProto]:
    """Nodes to stand in for `node`. Each step is an operator with its constant operands."""
    nodes, source = [], node.input[0]
    for index, (op, constants) in enumerate(steps):
        name = f"{node.output[0]}/{index}_{op}"
        operands = [
            add_constant(graph, f"{name}/{i}", np.asarray(values, np.float32))
            for i, values in enumerate(constants)
        ]
        nodes.append(helper.make_node(op, [source, *operands], [name], name))
        source = name
    nodes[-1].output[0] = node.output[0]
    return nodes


def become(node: NodeProto, op: str) -> None:
    """Makes `node` an operator that takes its first input and nothing else."""
    node.op_type, node.domain = op, ""
    del node.attribute[:], node.input[1:]


def inferred_values(model: onnx.ModelProto) -> dict[str, ValueInfoProto]:
    """The type and shape of each tensor, as far as they can be told without a run."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    return {value.name: value for value in (*graph.value_info, *graph.input, *graph.output)}


def upstream(graph: GraphProto, stop_at: Collection[str]) -> list[NodeProto]:
    """The nodes that lead to the output, back to the first operators in `stop_at`."""
    needed, found = {graph.output[0].name}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output) and node.op_type not in stop_at:
            needed.update(node.input)
            found.append(node)
    return found


def replace(field: Any, items: Iterable[Any]) -> None:
    """Assigns to a repeated protobuf field."""
    kept = list(items)
    del field[:]
    field.extend(kept)


def prune(graph: GraphProto) -> None:
    """Drops the nodes and weights that no output depends on."""
    needed = {value.name for value in graph.output}
    kept = []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(_reads(node))
            kept.append(node)
    replace(graph.node, reversed(kept))
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]


def opset_of(model: onnx.ModelProto) -> int:
    return max((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), default=0)


def _reads(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:  # the body of an If or a Loop reads from outside itself
        for inner in attribute.g.node:
            yield from _reads(inner)
