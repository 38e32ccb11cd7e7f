"""Builds a `transformers` bottleneck ResNet as ONNX, with no PyTorch."""

from typing import Any

import numpy as np
import onnx

from foveate.importing.graph.builder import IMAGE, Builder

_BATCH_NORM_EPSILON = 1e-5


def build_resnet(config: dict[str, Any], weights: dict[str, np.ndarray]) -> onnx.ModelProto:
    net = _ResNet(weights)
    x = net.node("Relu", net.conv("resnet.embedder.embedder", IMAGE, stride=2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(config["depths"]):
        for layer in range(depth):
            halves = layer == 0 and (stage > 0 or config["downsample_in_first_stage"])
            x = net.bottleneck(f"resnet.encoder.stages.{stage}.layers.{layer}", x, 1 + halves)
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    matrix, bias = weights["classifier.1.weight"], weights["classifier.1.bias"]
    net.node("Gemm", x, net.constant(matrix), net.constant(bias), transB=1)
    return net.model("resnet", ["H", "W"], len(bias))


class _ResNet(Builder):
    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        super().__init__()
        self._weights = weights

    def conv(self, path: str, x: str, stride: int = 1) -> str:
        """The batch norm that follows the convolution is folded into its weights."""
        kernel = self._weights[f"{path}.convolution.weight"]
        gamma, beta, mean, variance = (
            self._weights[f"{path}.normalization.{part}"].astype(np.float64)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gamma / np.sqrt(variance + _BATCH_NORM_EPSILON)
        folded = self.constant(kernel * gain[:, None, None, None])
        bias = self.constant(beta - mean * gain)
        pads = [kernel.shape[-1] // 2] * 4
        return self.node("Conv", x, folded, bias, strides=[stride, stride], pads=pads)

    def bottleneck(self, path: str, x: str, stride: int) -> str:
        y = self.node("Relu", self.conv(f"{path}.layer.0", x))
        y = self.node("Relu", self.conv(f"{path}.layer.1", y, stride))
        y = self.conv(f"{path}.layer.2", y)
        if f"{path}.shortcut.convolution.weight" in self._weights:
            x = self.conv(f"{path}.shortcut", x, stride)
        return self.node("Relu", self.node("Add", x, y))
