"""An ONNX graph as its exporter wrote it."""

from pathlib import Path

import numpy as np
import onnx

from foveate.importing.sources import configs
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings
from foveate.importing.sources.metadata import read_metadata
from foveate.repository.graph import editing, files, instance_norm, opsets
from foveate.repository.graph.normalize import declared_planes, declared_size, image_input

_LEAST_SIDE = 8


def read_onnx(path: Path, found: Findings) -> onnx.ModelProto:
    model = files.read(path)
    tidy(model, found)
    _unzip(model.graph, found)
    found.state("from the graph's input", size=declared_size(model))
    read_metadata(model, found)
    configs.read_beside(path, found)
    return model


def tidy(model: onnx.ModelProto, found: Findings) -> None:
    """Leaves the picture as the only input, and only standard operators."""
    editing.replace(model.graph.input, editing.real_inputs(model.graph))
    _add_channel(model.graph)
    image_input(model)
    if declared_planes(model) == 1:
        found.state("the graph takes one channel", channels="grey")
    model.ir_version = max(model.ir_version, 4)  # before 4, weights had to be inputs
    instance_norm.expand_tensorrt_nodes(model)
    opsets.replace_withdrawn(model)


def _add_channel(graph: onnx.GraphProto) -> None:
    """Keras's models of digits take a batch of grey pictures with no axis for the channel."""
    shape = editing.shape_of(graph.input[0]) if len(graph.input) == 1 else []
    if len(shape) == 3 and shape[0] in (None, 1) and min(s or 0 for s in shape[1:]) >= _LEAST_SIDE:
        image = graph.input[0]
        name = f"{image.name}/planes"
        first = editing.add_constant(graph, f"{name}/first", np.array(0))
        graph.node.insert(0, onnx.helper.make_node("Gather", [name, first], [image.name], axis=1))
        image.name = name
        editing.set_shape(image, [shape[0] or "N", 1, *shape[1:]])


def _unzip(graph: onnx.GraphProto, found: Findings) -> None:
    """A ZipMap pairs each score with its name. The scores become the output."""
    producers = editing.producers(graph)
    for output in graph.output:
        if (node := producers.get(output.name)) and node.op_type == "ZipMap":
            fields, reason = editing.attributes_of(node), "from the graph's ZipMap"
            names = [name.decode() for name in fields.get("classlabels_strings", [])]
            classes = fields.get("classlabels_int64s", [])
            numbers = list(map(str, sorted(classes)))
            found.offer_labels(Origin.STATED if names else Origin.IMPLIED, reason, names or numbers)
            editing.become(node, "Identity")
            if classes != sorted(classes):  # a labels file goes by the classes' numbers
                order = editing.add_constant(graph, f"{output.name}/order", np.argsort(classes))
                inputs = [node.input[0], order]
                node.CopyFrom(onnx.helper.make_node("Gather", inputs, node.output, axis=1))
            output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
            editing.set_shape(output, ["N", len(names or numbers)])
