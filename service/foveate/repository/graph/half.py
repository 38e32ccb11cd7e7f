"""Writes FP16 into a graph: a strongly typed TensorRT network has no flag for it."""

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel


def to_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that takes FP16 and computes in it, and still gives FP32."""
    half: onnx.ModelProto = convert_float_to_float16(
        model, keep_io_types=[model.graph.output[0].name]
    )
    OnnxModel.graph_topological_sort(half.graph)  # the converter appends its casts at the end
    del half.graph.value_info[:]
    return half
