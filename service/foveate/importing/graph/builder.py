"""Writes an ONNX graph node by node."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

IMAGE = "image"
"""The name of a built model's input."""


class Builder:
    """Each method returns the name of the tensor that it made, which begins with `prefix`."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def constant(self, values: np.ndarray | float) -> str:
        return self._keep(np.asarray(values, np.float32))

    def integers(self, *values: int) -> str:
        """Operators take shapes and axes in this form."""
        return self._keep(np.array(values, np.int64))

    def model(self, name: str, sides: Sequence[int | str], width: int) -> onnx.ModelProto:
        """The model takes pictures whose height and width are `sides`, and gives the last node."""
        output = self.nodes[-1].output[0]
        graph = helper.make_graph(
            self.nodes,
            name,
            [helper.make_tensor_value_info(IMAGE, TensorProto.FLOAT, ["N", 3, *sides])],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["N", width])],
            self.constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def _keep(self, values: np.ndarray) -> str:
        name = f"{self._prefix}weight_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name
