"""Writes FP16 into a graph: a strongly typed TensorRT network has no flag for it."""

import onnx
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

# TensorRT may compute their variance in the type of their input, and style nets' reach millions.
_NORMALIZATIONS = ["InstanceNormalization", "GroupNormalization", "LayerNormalization"]


def to_half(
    model: onnx.ModelProto, wide_statistics: bool = True, wide_first_convolution: bool = False
) -> onnx.ModelProto:
    """A copy that takes FP16 and computes in it, and still gives FP32.

    TensorRT-RTX also sums in FP16. A style net's first convolution sums raw pixel levels over a
    wide window, and the InstanceNorm after it magnifies the rounding: alone it costs 20 dB.
    """
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    wide_nodes = convolutions[:1] if wide_first_convolution else []
    for node in wide_nodes:
        node.name = f"{node.output[0]}/wide"  # the converter goes by names, which are optional
    half: onnx.ModelProto = convert_float_to_float16(
        model,
        keep_io_types=[model.graph.output[0].name],
        op_block_list=DEFAULT_OP_BLOCK_LIST + (_NORMALIZATIONS if wide_statistics else []),
        node_block_list=[node.name for node in wide_nodes],
    )
    OnnxModel.graph_topological_sort(half.graph)  # the converter appends its casts at the end
    del half.graph.value_info[:]
    return half
