"""Small tools for changing a graph in place."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper


def shape_of(value: ValueInfoProto) -> list[int | None]:
    return [
        dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim
    ]


def set_shape(value: ValueInfoProto, shape: Sequence[int | str | None]) -> None:
    kind = value.type.tensor_type.elem_type
    value.CopyFrom(helper.make_tensor_value_info(value.name, kind, shape))


def real_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """Old exporters list the weights among the inputs too."""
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
