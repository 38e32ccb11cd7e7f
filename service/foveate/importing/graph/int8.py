"""Quantizes a graph statically, into the QuantizeLinear and DequantizeLinear form.

Activations get 8 bits and weights get 7. An x86 CPU without VNNI adds each two products in 16
bits, which saturates with full weights, but can't with those from -64 to 64.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime import quantization

from foveate.errors import ModelError, SetupError, one_line
from foveate.repository.graph import editing, files

_MAX_WEIGHT = 64
_PRODUCTS = ("Gemm", "MatMul")
"""These keep float outputs, so that logits keep their order and a transformer its outliers."""
_BETWEEN_CONVOLUTIONS = ("Add", "AveragePool", "Clip", "Concat", "MaxPool", "Relu")


class _Feed(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, tensors: Iterator[np.ndarray]) -> None:
        self._inputs = ({name: tensor} for tensor in tensors)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def quantize(normalized: onnx.ModelProto, tensors: Iterator[np.ndarray], target: Path) -> None:
    """Sets each activation's range from what `tensors` give, and writes the graph to `target`."""
    logging.disable(logging.WARNING)  # the quantizer advises steps that are taken here
    try:
        model = _folded(normalized, target)
        if not (nodes := _worth_quantizing(model.graph)):
            raise ModelError("The graph has no convolution or matrix product with FP32 weights")
        _round_kernels(model.graph)
        quantization.quantize_static(
            model,
            target,
            _Feed(model.graph.input[0].name, tensors),
            op_types_to_quantize=["Conv", *_PRODUCTS, *_BETWEEN_CONVOLUTIONS],
            nodes_to_quantize=nodes,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"OpTypesToExcludeOutputQuantization": _PRODUCTS},
        )
    except SetupError:
        raise
    except Exception as error:  # its exceptions share no base class
        raise ModelError(f"ONNX Runtime can't quantize the graph: {one_line(error)}") from None
    finally:
        logging.disable(logging.NOTSET)


def _folded(model: onnx.ModelProto, scratch: Path) -> onnx.ModelProto:
    """Folds each BatchNormalization into its convolution, and gives each node its own name."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(scratch), 4
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    folded = files.read(scratch)
    editing.replace(folded.opset_import, model.opset_import)  # it lists every domain that it knows
    for number, node in enumerate(folded.graph.node):
        node.name = f"{node.op_type}_{number}"
    return folded


def _worth_quantizing(graph: onnx.GraphProto) -> list[str]:
    """The layers with weights, and what can pass bytes from one convolution to the next."""
    weights = {each.name for each in graph.initializer if each.data_type == onnx.TensorProto.FLOAT}
    names: list[str] = []
    in_bytes: set[str] = set()
    for node in graph.node:
        has_weights = node.op_type in ("Conv", *_PRODUCTS) and node.input[1] in weights
        operands = node.input[:1] if node.op_type == "Clip" else node.input
        if has_weights or (node.op_type in _BETWEEN_CONVOLUTIONS and in_bytes.issuperset(operands)):
            names.append(node.name)
            if node.op_type not in _PRODUCTS:
                in_bytes.update(node.output)
    return names


def _round_kernels(graph: onnx.GraphProto) -> None:
    """Rounds the convolutions' weights ahead of the quantizer, which then keeps them as they are.

    Inputs are mostly positive and like their neighbours, so a kernel's errors should sum to
    nothing. That wins back most of what the eighth bit gives.
    """
    kernels = {node.input[1] for node in graph.node if node.op_type == "Conv"}
    for tensor in graph.initializer:
        if tensor.name not in kernels or tensor.data_type != onnx.TensorProto.FLOAT:
            continue
        weights = numpy_helper.to_array(tensor)
        channels, inputs = weights.shape[:2]
        taps = weights.size // (channels * inputs)
        groups = weights.reshape(channels, -1, taps if taps > 1 else inputs)
        largest = np.abs(groups).max(axis=(1, 2), keepdims=True)
        step = np.where(largest > 0, largest / _MAX_WEIGHT, 1)
        rounded = (_round_evenly(groups / step) * step).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(rounded.reshape(weights.shape), tensor.name))


def _round_evenly(values: np.ndarray) -> np.ndarray:
    """Rounds the closest calls the other way, until each row keeps its sum."""
    nearest = values.round()
    errors = values - nearest
    missing = errors.sum(axis=-1, keepdims=True).round()
    direction = np.sign(missing)
    rank = np.argsort(np.argsort(-direction * errors))
    rounded: np.ndarray = nearest + direction * (rank < np.abs(missing))
    return rounded
