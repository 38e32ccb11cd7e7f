"""Spells InstanceNorm out for ONNX Runtime, so that its statistics are summed row by row.

ONNX Runtime's own operator adds up a whole channel in one FP32 sum. On a large picture that is
nearly flat, that sum loses the small terms, and the norm magnifies the error into wrong pixels.
"""

from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper

from foveate.repository.graph import editing
from foveate.repository.graph.instance_norm import NATIVE, epsilon_of

_ROWS, _COLUMNS = 2, 3


def sum_norms_by_rows(model: onnx.ModelProto) -> None:
    """Rewrites each InstanceNorm of an FP32 tensor that has rows and columns."""
    known = onnx.shape_inference.infer_shapes(model).graph
    pictures = {
        value.name
        for value in (*known.input, *known.value_info)
        if value.type.tensor_type.elem_type == TensorProto.FLOAT
        and len(editing.shape_of(value)) == 4
    }
    nodes: list[NodeProto] = []
    for node in model.graph.node:
        fits = node.op_type == NATIVE and node.input[0] in pictures
        nodes += _spell_out(model, node) if fits else [node]
    editing.replace(model.graph.node, nodes)


def _spell_out(model: onnx.ModelProto, norm: NodeProto) -> list[NodeProto]:
    nodes: list[NodeProto] = []

    def add(op: str, *inputs: str, **attributes: Any) -> str:
        output = f"{norm.output[0]}/row_sums/{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def constant(values: np.ndarray) -> str:
        return add("Constant", value=onnx.numpy_helper.from_array(values))

    def mean(tensor: str) -> str:
        for axis in (_COLUMNS, _ROWS):
            if editing.opset_of(model) < 18:  # which made the axes an input
                tensor = add("ReduceMean", tensor, axes=[axis])
            else:
                tensor = add("ReduceMean", tensor, constant(np.array([axis])))
        return tensor

    by_channel = constant(np.array([-1, 1, 1]))
    scale, bias = (add("Reshape", each, by_channel) for each in norm.input[1:])
    centred = add("Sub", norm.input[0], mean(norm.input[0]))
    variance = mean(add("Mul", centred, centred))
    deviation = add("Sqrt", add("Add", variance, constant(np.array(epsilon_of(norm), np.float32))))
    scaled = add("Mul", centred, add("Div", scale, deviation))
    return [*nodes, helper.make_node("Add", [scaled, bias], norm.output)]
