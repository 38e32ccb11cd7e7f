"""Brings graphs from old versions of ONNX up to one that every back end reads."""

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, helper, version_converter

from foveate.errors import ModelError, one_line
from foveate.repository.graph import editing

_OPSET = 17
_TO_THE_END = np.iinfo(np.int64).max


def upgrade(model: onnx.ModelProto) -> onnx.ModelProto:
    if (opset := editing.opset_of(model)) >= 13:
        return model
    try:
        model = version_converter.convert_version(model, _OPSET)
    except Exception as error:
        raise ModelError(f"Can't upgrade the graph from opset {opset}: {one_line(error)}") from None
    model.ir_version = max(model.ir_version, 8)
    editing.replace(model.graph.input, editing.real_inputs(model.graph))
    for node in model.graph.node:
        if node.op_type == "Resize" and opset < 11:
            # The converter leaves these at their new defaults, which shift the picture.
            old = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            merged = editing.attributes_of(node) | old
            editing.replace(node.attribute, (helper.make_attribute(*i) for i in merged.items()))
    return model


def replace_withdrawn(model: onnx.ModelProto) -> None:
    """Core ML's converter wrote operators that ONNX dropped after opset 9, with no upgrade."""
    if editing.opset_of(model) <= 9:
        graph = model.graph
        editing.replace(graph.node, (new for node in graph.node for new in _standard(graph, node)))


def _standard(graph: GraphProto, node: NodeProto) -> list[NodeProto]:
    fields = editing.attributes_of(node)
    if node.op_type == "ImageScaler":
        gain, bias = fields.get("scale", 1), np.reshape(fields.get("bias", 0), (-1, 1, 1))
        return editing.chain(graph, node, [("Mul", [gain]), ("Add", [bias])])
    if node.op_type == "Affine":
        gain, bias = fields.get("alpha", 1), fields.get("beta", 0)
        return editing.chain(graph, node, [("Mul", [gain]), ("Add", [bias])])
    if node.op_type == "Crop":
        left, top, right, bottom = fields["border"]
        ends = [-bottom or _TO_THE_END, -right or _TO_THE_END]
        if kept := fields.get("scale"):
            ends = [top + kept[0], left + kept[1]]
        return [
            helper.make_node(
                "Slice", node.input, node.output, starts=[top, left], ends=ends, axes=[2, 3]
            )
        ]
    return [node]
