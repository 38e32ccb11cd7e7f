"""Joins a head to its base, as one ONNX graph that is an ordinary classifier."""

import numpy as np
import onnx

from foveate.importing.graph.builder import Builder
from foveate.repository.graph import editing
from foveate.teaching.head import LEAST_LENGTH, MAX_LEAD, Head, Refusal

_AXES_ARE_INPUTS = 18  # the opset from which every reduction takes its axes as an input


def keep_columns(model: onnx.ModelProto, start: int, end: int) -> None:
    """Narrows the output of a base whose several heads lie side by side."""
    editing.append(model.graph, "Slice", *np.array([[start], [end], [1]], np.int64))


def append_head(model: onnx.ModelProto, head: Head) -> None:
    """`model` must give rows of vectors, and then gives what `Head.logits` makes of them.

    On a GPU these nodes stay in FP32, because `half.py` spares a head that scales its rows to unit
    length and has one matrix on each path. "None of these" depends on that.
    """
    net, vectors = _HeadBuilder(editing.opset_of(model)), model.graph.output[0].name
    length = net.node("Add", net.reduce("ReduceL2", vectors), net.constant(LEAST_LENGTH))
    units = net.node("Div", vectors, length)

    def logits(columns: slice) -> str:
        products = net.node("MatMul", units, net.constant(head.weights[:, columns]))
        return net.node("Add", products, net.constant(head.bias[columns]))

    output = logits(slice(head.classes))
    if head.refusal:
        none = net.node("Add", net.reduce("ReduceMax", output), net.lead(units, head.refusal))
        if len(head.bias) > head.classes:
            none = net.node("Max", none, logits(slice(head.classes, None)))
        output = net.node("Concat", output, none, axis=1)
    model.graph.node.extend(net.nodes)
    model.graph.initializer.extend(net.constants)
    model.graph.output[0].name = output


class _HeadBuilder(Builder):
    def __init__(self, opset: int) -> None:
        super().__init__("foveate/taught/")
        self._opset = opset

    def reduce(self, op: str, rows: str) -> str:
        if self._opset >= _AXES_ARE_INPUTS:
            return self.node(op, rows, self.integers(1))
        return self.node(op, rows, axes=[1])

    def lead(self, units: str, refusal: Refusal) -> str:
        along = self.node("MatMul", units, self.constant(refusal.span))
        lack = self.node("Sub", self.constant(refusal.least), self.reduce("ReduceSumSquare", along))
        steep = self.node("Mul", lack, self.constant(refusal.slope / MAX_LEAD))
        return self.node("Mul", self.node("Tanh", steep), self.constant(MAX_LEAD))
