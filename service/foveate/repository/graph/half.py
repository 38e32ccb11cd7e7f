"""Writes FP16 into a graph: a strongly typed TensorRT network has no flag for it."""

import onnx
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from foveate.repository.graph import editing

# TensorRT may compute their variance in the type of their input, and style nets' reach millions.
_NORMALIZATIONS = ["InstanceNormalization", "GroupNormalization", "LayerNormalization"]
_BACKBONE = [*_NORMALIZATIONS, "Conv", "GlobalAveragePool", "ReduceMean"]
_PRODUCTS = ("MatMul", "Gemm")
_LENGTHS = ("ReduceL2", "LpNormalization", "ReduceSumSquare", "ReduceSum")


def to_half(
    model: onnx.ModelProto, wide_statistics: bool = True, wide_first_convolution: bool = False
) -> onnx.ModelProto:
    """A copy that takes FP16 and computes in it, and still gives FP32.

    TensorRT-RTX also sums in FP16. A style net's first convolution sums raw pixel levels over a
    wide window, and the InstanceNorm after it magnifies the rounding: alone it costs 20 dB.
    """
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    head = [node for node in _cosine_head(model.graph) if node.op_type != "Cast"]
    wide_nodes = head + (convolutions[:1] if wide_first_convolution else [])
    for node in wide_nodes:
        node.name = f"{node.output[0]}/wide"  # the converter goes by names, which are optional
    half: onnx.ModelProto = convert_float_to_float16(
        model,
        keep_io_types=[model.graph.output[0].name],
        op_block_list=DEFAULT_OP_BLOCK_LIST + (_NORMALIZATIONS if wide_statistics else []),
        node_block_list=[node.name for node in wide_nodes],
    )
    # ONNX Runtime 1.30 writes a tensor's cast once for each FP32 node that reads it.
    editing.replace(half.graph.node, {tuple(n.output): n for n in half.graph.node}.values())
    OnnxModel.graph_topological_sort(half.graph)  # the converter appends its casts at the end
    del half.graph.value_info[:]
    if head:
        _skip_round_trips(half.graph, {node.name for node in head})
    return half


def _cosine_head(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The last nodes, if they scale a row to unit length and multiply by at most one matrix.

    A sum of squares can overflow FP16, and a zero-shot model magnifies each cosine 100 times.
    """
    products, head = {graph.output[0].name: 0}, []
    for node in reversed(graph.node):
        if node.output[0] in products and node.op_type not in (*_BACKBONE, "Constant"):
            passed = products[node.output[0]] + (node.op_type in _PRODUCTS)
            if passed <= 1:
                products |= dict.fromkeys(node.input, passed)
                head.append(node)
    return head if any(node.op_type in _LENGTHS for node in head) else []


def _skip_round_trips(graph: onnx.GraphProto, wide: set[str]) -> None:
    """Removes the casts to FP16 and back that the converter puts between two FP32 nodes."""
    producers = editing.producers(graph)

    def before_cast(name: str, to: int) -> str:
        node = producers.get(name)
        casts = node and node.op_type == "Cast" and editing.attributes_of(node)["to"] == to
        return node.input[0] if node and casts else ""

    def source(name: str) -> str:
        first = before_cast(before_cast(name, onnx.TensorProto.FLOAT), onnx.TensorProto.FLOAT16)
        return first if first and first in producers and producers[first].name in wide else name

    for node in graph.node:
        if node.name in wide:
            editing.replace(node.input, map(source, node.input))
    output = graph.output[0].name
    if (last := source(output)) != output:
        producers[output].input[0] = last
    editing.prune(graph)
