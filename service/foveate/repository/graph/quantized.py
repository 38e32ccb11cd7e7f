"""Writes a graph's 8-bit tensors as floats that hold the same whole numbers.

TensorRT takes uint8 only at a network's edges, and no zero point but 0.
"""

from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto

from foveate.errors import ModelError
from foveate.repository.graph import editing

_DEQUANTIZE, _QUANTIZE = "DequantizeLinear", "QuantizeLinear"
FOR_A_GPU = "For a GPU, add the float model, or one quantized to 8 bits in the QDQ format"
_WHOLE_BYTES = ("uint8", "int8", "uint16", "int16", "int32")


def to_float(model: onnx.ModelProto) -> None:
    """Makes each Quantize and Dequantize node plain arithmetic, with the same rounding."""
    graph = model.graph
    if kind := unsupported_kind(graph):
        raise ModelError(f"The graph uses {kind}, which is unsupported on a GPU. {FOR_A_GPU}")
    nodes = [node for node in graph.node if node.op_type in (_QUANTIZE, _DEQUANTIZE)]
    if nodes and not computes_on_integers(graph):
        _rewrite(graph, nodes)


def unsupported_kind(graph: GraphProto) -> str | None:
    """Names a kind of quantization that `to_float` can't rewrite, if the graph uses one."""
    for node in graph.node:
        if node.op_type == "MatMulNBits":
            return "block quantization"
        if node.op_type in (_QUANTIZE, _DEQUANTIZE):
            if (kind := _stored_type(graph, node).name) not in _WHOLE_BYTES:
                bits = f"{kind[-1]}-bit " if "int" in kind else ""
                return f"{bits}quantization to {kind}"
            if editing.attributes_of(node).get("block_size"):
                return "block quantization"
    return None


def computes_on_integers(graph: GraphProto) -> bool:
    """Whether the graph needs 8-bit operators that only ONNX Runtime has."""
    marks = ("QLinear", "QGemm", "DynamicQuantize", "ConvInteger", "MatMulInteger")
    takes_bytes = editing.real_inputs(graph)[0].type.tensor_type.elem_type == TensorProto.UINT8
    return takes_bytes or any(node.op_type.startswith(marks) for node in graph.node)


def widen_input(graph: GraphProto) -> None:
    """Makes an input of whole numbers a float one, if the graph begins by doing so itself."""
    image = editing.real_inputs(graph)[0]
    whole, readers = {image.name}, []
    for node in graph.node:
        if whole.intersection(node.input) and node.op_type != "Shape":
            if node.op_type in (*editing.LAYOUT_OPS, "Gather", "Slice"):
                whole.update(node.output)
            else:
                readers.append(node)
    if all(node.op_type in ("Cast", _DEQUANTIZE) for node in readers):
        image.type.tensor_type.elem_type = TensorProto.FLOAT
        _rewrite(graph, [node for node in readers if node.op_type == _DEQUANTIZE])


def widen_output(graph: GraphProto) -> None:
    """Makes an output of bytes the floats that they stand for."""
    output, producers = graph.output[0], editing.producers(graph)
    if output.type.tensor_type.elem_type not in (TensorProto.UINT8, TensorProto.INT8):
        return
    node = producers.get(output.name)
    while node and node.op_type in editing.LAYOUT_OPS:
        node = producers.get(node.input[0])
    if node and node.op_type in (_QUANTIZE, "Cast"):
        editing.become(node, "Identity")
        editing.append(graph, "Cast", to=TensorProto.FLOAT)
        output.type.tensor_type.elem_type = TensorProto.FLOAT
        del graph.value_info[:]


def _rewrite(graph: GraphProto, nodes: list[NodeProto]) -> None:
    plain = {node.output[0]: _arithmetic(graph, node) for node in nodes}
    editing.replace(graph.node, (new for n in graph.node for new in plain.get(n.output[0], [n])))
    del graph.value_info[:]
    editing.prune(graph)


def _stored_type(graph: GraphProto, node: NodeProto) -> np.dtype:
    """The type that a node quantizes to or from. From opset 21 on, it needs no zero point."""
    named = node.op_type == _QUANTIZE and editing.attributes_of(node).get("output_dtype")
    if named:
        return onnx.helper.tensor_dtype_to_np_dtype(named)
    weights = node.input[:1] if node.op_type == _DEQUANTIZE else []
    for name in filter(None, [*node.input[2:], *weights]):
        if (values := editing.constant_value(graph, name)) is not None:
            return values.dtype
    return np.dtype(np.uint8)


def _arithmetic(graph: GraphProto, node: NodeProto) -> list[NodeProto]:
    values, scale, *rest = (editing.constant_value(graph, name) for name in node.input if name)
    zero: Any = rest[0] if rest else np.zeros((), _stored_type(graph, node))
    if scale is None or zero is None:
        return [node]
    limits = np.iinfo(zero.dtype)
    zero = zero.astype(np.float32)
    if scale.size > 1:  # one for each channel
        axis = editing.attributes_of(node).get("axis", 1)
        rank = 4 if values is None else values.ndim
        shape = (-1, *[1] * (rank - 1 - axis % rank))
        scale, zero = scale.reshape(shape), np.reshape(zero, shape)
    if node.op_type == _DEQUANTIZE:
        if values is None:
            return editing.chain(graph, node, [("Sub", [zero]), ("Mul", [scale])])
        editing.add_constant(graph, node.output[0], ((values - zero) * scale).astype(np.float32))
        return []
    if values is not None:  # a weight, which the Dequantize node after it then folds
        whole = (np.round(values / scale) + zero).clip(limits.min, limits.max)
        editing.add_constant(graph, node.output[0], whole.astype(np.float32))
        return []
    bounds = [limits.min, limits.max]
    steps = [("Div", [scale]), ("Round", []), ("Add", [zero]), ("Clip", bounds)]
    return editing.chain(graph, node, steps)
