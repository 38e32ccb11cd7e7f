"""Models that foveate does not serve, each named for what it is."""

import onnx
from onnx import NodeProto, ValueInfoProto

from foveate.errors import SetupError
from foveate.repository.graph import editing

SERVED = "foveate serves classifiers, embedders and styles"
_DETECTOR_CURE = "Run a detector apart, and send its boxes to a classifier with `box`"
_RANDOM = ("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike", "Bernoulli")


def refuse_detector(model: onnx.ModelProto) -> None:
    graph = model.graph
    boxes = [value for value in graph.output if "box" in value.name.lower()]
    suppresses = any(node.op_type == "NonMaxSuppression" for node in graph.node)
    if suppresses or any(editing.shape_of(value)[-1:] == [4] for value in boxes):
        gives = editing.describe(graph.output)
        raise SetupError(f"This is a detector: it gives {gives}. {SERVED}. {_DETECTOR_CURE}")


def unserved(outputs: list[ValueInfoProto]) -> SetupError:
    """Makes the error for a graph of which no output is a row of numbers or a picture."""
    grid = len(editing.shape_of(outputs[0])) == 4
    kind = "a segmenter, a depth model or a backbone" if grid else "a detector or a backbone"
    return SetupError(
        f"The graph gives {editing.describe(outputs)}, as {kind} does, and not one row for each "
        f"picture. {SERVED}. If it has such a row inside it, name that with --output"
    )


def in_training_mode(what: str, sign: str) -> SetupError:
    return SetupError(
        f"{what} was exported in training mode, as its {sign} shows, so its answers would be "
        "wrong. Call eval() on the model, and export it again"
    )


def refuse_training_mode(model: onnx.ModelProto) -> None:
    """Refuses a graph that still trains. The export's run may have moved its stored statistics."""
    for node in model.graph.node:
        if _trains(model.graph, node):
            raise in_training_mode("The graph", node.op_type)


def _trains(graph: onnx.GraphProto, node: NodeProto) -> bool:
    fields = editing.attributes_of(node)
    if node.op_type == "BatchNormalization":
        return bool(fields.get("training_mode")) or any(node.output[1:])
    if node.op_type == "Dropout" and any(node.input[2:]):
        return bool(editing.constant_value(graph, node.input[2]))
    if node.op_type == "ReduceMean":  # a BatchNorm that was written out
        axes = editing.constant_value(graph, node.input[1]) if node.input[1:] else None
        return sorted(fields.get("axes", [] if axes is None else axes)) == [0, 2, 3]
    return node.op_type in _RANDOM
