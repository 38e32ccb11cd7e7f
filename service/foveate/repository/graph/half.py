"""Writes FP16 into a graph: a strongly typed TensorRT network has no flag for it."""

import onnx
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

# TensorRT computes their variance in the type of their input, and style nets' reach millions.
_NORMALIZATIONS = ["InstanceNormalization", "GroupNormalization", "LayerNormalization"]


def to_half(model: onnx.ModelProto, wide_statistics: bool = True) -> onnx.ModelProto:
    """A copy that takes FP16 and computes in it, and still gives FP32."""
    kept = DEFAULT_OP_BLOCK_LIST + (_NORMALIZATIONS if wide_statistics else [])
    half: onnx.ModelProto = convert_float_to_float16(
        model, keep_io_types=[model.graph.output[0].name], op_block_list=kept
    )
    OnnxModel.graph_topological_sort(half.graph)  # the converter appends its casts at the end
    del half.graph.value_info[:]
    return half
