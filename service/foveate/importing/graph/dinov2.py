"""Builds a `transformers` DINOv2 as ONNX, with no PyTorch. Its output is the class token."""

from typing import Any

import cv2
import numpy as np
import onnx

from foveate.images.geometry import Size
from foveate.importing.graph.builder import IMAGE, Builder


def build_dinov2(
    config: dict[str, Any], weights: dict[str, np.ndarray], size: Size
) -> onnx.ModelProto:
    net = _Dinov2(config, weights)
    x = net.tokens(size)
    # The last layer needs to compute only the class token, but TensorRT-RTX 1.6 gives wrong
    # vectors for such a layer in FP16, in a batch.
    for index in range(config["num_hidden_layers"]):
        x = net.layer(f"encoder.layer.{index}", x)
    net.node("Flatten", net.node("Gather", net.norm("layernorm", x), net.integers(0), axis=1))
    return net.model("dinov2", size[::-1], config["hidden_size"])


class _Dinov2(Builder):
    def __init__(self, config: dict[str, Any], weights: dict[str, np.ndarray]) -> None:
        super().__init__()
        self._weights, self._epsilon = weights, config["layer_norm_eps"]
        self._width, self._patch = config["hidden_size"], config["patch_size"]
        self._heads = config["num_attention_heads"]

    def tokens(self, size: Size) -> str:
        """The class token comes first, then a token for each patch. Each has its position added."""
        patches = self.node(
            "Conv",
            IMAGE,
            *self._parameters("embeddings.patch_embeddings.projection"),
            strides=[self._patch] * 2,
        )
        rows = self.node("Reshape", patches, self.integers(0, self._width, -1))
        x = self.node("Transpose", rows, perm=[0, 2, 1])
        x = self.node("Pad", x, self.integers(0, 1, 0, 0, 0, 0))  # zeros, for the class token
        positions = self._weights["embeddings.position_embeddings"][0]
        first = positions[:1] + self._weights["embeddings.cls_token"][0]
        grid = _resized(positions[1:], size[1] // self._patch, size[0] // self._patch)
        return self.node("Add", x, self.constant(np.vstack([first, grid])))

    def layer(self, path: str, x: str) -> str:
        gains = [self._weights[f"{path}.layer_scale{index}.lambda1"] for index in (1, 2)]
        y = self._attend(f"{path}.attention.attention", self.norm(f"{path}.norm1", x))
        x = self.node("Add", x, self._linear(f"{path}.attention.output.dense", y, gains[0]))
        y = self._gelu(self._linear(f"{path}.mlp.fc1", self.norm(f"{path}.norm2", x)))
        return self.node("Add", x, self._linear(f"{path}.mlp.fc2", y, gains[1]))

    def norm(self, path: str, x: str) -> str:
        return self.node("LayerNormalization", x, *self._parameters(path), epsilon=self._epsilon)

    def _attend(self, path: str, x: str) -> str:
        depth = self._width // self._heads

        def by_head(tokens: str, *order: int) -> str:
            split = self.node("Reshape", tokens, self.integers(0, 0, self._heads, depth))
            return self.node("Transpose", split, perm=order)

        query = by_head(self._linear(f"{path}.query", x, depth**-0.5), 0, 2, 1, 3)
        key = by_head(self._linear(f"{path}.key", x), 0, 2, 3, 1)
        value = by_head(self._linear(f"{path}.value", x), 0, 2, 1, 3)
        attention = self.node("Softmax", self.node("MatMul", query, key), axis=-1)
        mixed = self.node("Transpose", self.node("MatMul", attention, value), perm=[0, 2, 1, 3])
        return self.node("Reshape", mixed, self.integers(0, 0, self._width))

    def _linear(self, path: str, x: str, gain: np.ndarray | float = 1) -> str:
        """`gain` scales the output, and is folded into the weights."""
        matrix, bias = (self._weights[f"{path}.{part}"].T * gain for part in ("weight", "bias"))
        return self.node("Add", self.node("MatMul", x, self.constant(matrix)), self.constant(bias))

    def _gelu(self, x: str) -> str:
        """The runtimes know these steps in this order, and fuse them into one kernel."""
        curve = self.node("Erf", self.node("Div", x, self.constant(np.sqrt(2))))
        doubled = self.node("Mul", x, self.node("Add", curve, self.constant(1)))
        return self.node("Mul", doubled, self.constant(0.5))

    def _parameters(self, path: str) -> list[str]:
        return [self.constant(self._weights[f"{path}.{part}"]) for part in ("weight", "bias")]


def _resized(positions: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Resamples the square grid of positions that the model learned, as PyTorch's bicubic does."""
    side = round(len(positions) ** 0.5)
    planes = [
        cv2.resize(plane.reshape(side, side), (columns, rows), interpolation=cv2.INTER_CUBIC)
        for plane in positions.T.copy()
    ]
    return np.stack(planes, axis=-1).reshape(rows * columns, -1)
