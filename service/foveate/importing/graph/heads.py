"""Lays the outputs of a graph side by side in one tensor, as a signature with heads expects."""

from collections.abc import Mapping

import onnx
from onnx import TensorProto, helper

from foveate.repository.graph import activation, editing
from foveate.tasks.classify import Activation

_JOINED = "foveate/heads"


def join(model: onnx.ModelProto, activations: Mapping[str, Activation | None]) -> None:
    """Joins the outputs into one tensor, less the `activations` that the worker will apply."""
    graph, rows = model.graph, []
    for index, (output, kind) in enumerate(zip(graph.output, activations.values(), strict=True)):
        source, name = output.name, f"{_JOINED}/{index}"
        if kind not in (None, "none"):
            source = activation.bypass(graph, source, f"{name}/logits")
        cast = helper.make_node("Cast", [source], [f"{name}/float"], to=TensorProto.FLOAT)
        graph.node.extend([cast, helper.make_node("Flatten", cast.output, [name])])
        rows.append(name)
    graph.node.append(helper.make_node("Concat", rows, [_JOINED], axis=1))
    joined = helper.make_tensor_value_info(_JOINED, TensorProto.FLOAT, ["N", None])
    editing.replace(graph.output, [joined])
    editing.prune(graph)
