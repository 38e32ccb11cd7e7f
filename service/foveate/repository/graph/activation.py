"""Finds the softmax or sigmoid that a classifier's graph ends in, and takes it out.

The worker applies the activation in FP32, and the self-check needs logits.
"""

import copy

from onnx import GraphProto, NodeProto

from foveate.errors import ModelError
from foveate.repository.graph import editing
from foveate.tasks.classify import Activation

OPERATORS: dict[str, Activation] = {
    "Softmax": "softmax",
    "LogSoftmax": "softmax",
    "Sigmoid": "sigmoid",
}
_QUANTIZING = ("QuantizeLinear", "DequantizeLinear")
_KEEP_VALUES = (*editing.LAYOUT_OPS, "Cast", *_QUANTIZING)
_FORMAT_1_RESHAPING = ("Identity", "Reshape", "Flatten", "Squeeze", "Cast")
_LOGITS = "foveate: logits"


def final_node(graph: GraphProto, output: str = "") -> NodeProto | None:
    """The activation that the output comes from, if there is one."""
    path = _ending(graph, _KEEP_VALUES, output)
    return path[-1] if path and path[-1].op_type in OPERATORS else None


def remove(graph: GraphProto, activation: Activation) -> None:
    if activation == "none" or not (last := final_node(graph)):
        return
    if (own := OPERATORS[last.op_type]) != activation:
        raise ModelError(
            f"The graph ends in {last.op_type}, so its activation is {own}, not {activation}"
        )
    # Quantizing steps that were sized for probabilities would clip the logits.
    for node in _ending(graph, _KEEP_VALUES):
        if node.op_type in (*_QUANTIZING, *OPERATORS):
            editing.become(node, "Identity")
    last.doc_string = _LOGITS  # so that a second pass takes out nothing more


def logits_name(graph: GraphProto, output: str) -> str | None:
    """The tensor that this output's activation takes, if it has one."""
    return last.input[0] if (last := final_node(graph, output)) else None


def bypass(graph: GraphProto, output: str, prefix: str) -> str:
    """Adds a tensor that is `output` less its activation, on which other outputs may depend."""
    if not (name := logits_name(graph, output)):
        return output
    for node in reversed(_ending(graph, _KEEP_VALUES, output)):
        if node.op_type not in (*_QUANTIZING, *OPERATORS):
            twin = copy.deepcopy(node)
            twin.input[0] = name
            twin.name = twin.output[0] = name = f"{prefix}/{len(graph.node)}"
            graph.node.append(twin)
    return name


def remove_softmax(graph: GraphProto) -> None:
    """Takes out a final softmax only, as format 1 does. Its models keep any other ending."""
    path = _ending(graph, _FORMAT_1_RESHAPING)
    if path and path[-1].op_type in ("Softmax", "LogSoftmax"):
        editing.become(path[-1], "Identity")


def _ending(graph: GraphProto, through: tuple[str, ...], output: str = "") -> list[NodeProto]:
    """Walks from the output back to the first node that is none of `through`."""
    producers, path = editing.producers(graph), []
    name = output or graph.output[0].name
    while node := producers.get(name):
        path.append(node)
        if node.op_type not in through or node.doc_string == _LOGITS:
            break
        name = node.input[0]
    return path
