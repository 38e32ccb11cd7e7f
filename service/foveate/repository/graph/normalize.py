"""Brings a graph, however it was exported, into the one form that the back ends run.

That form has one float32 NCHW input with a free batch, and one float32 output: rows of logits
from a classifier, rows of features from an embedding model, or a picture of the input's size from
a style net. A graph already in it is left as it is.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, shape_inference

from foveate.errors import ModelError
from foveate.images.geometry import Size
from foveate.repository.graph import activation, editing, files, instance_norm, opsets
from foveate.repository.manifest import Manifest
from foveate.tasks.classify import Classify


def declared_size(model: onnx.ModelProto) -> Size | None:
    shape = editing.shape_of(image_input(model))
    height, width = shape[1:3] if editing.channels_last(shape) else shape[2:]
    return (width, height) if width and height else None


def declared_planes(model: onnx.ModelProto) -> int | None:
    shape = editing.shape_of(image_input(model))
    return shape[3] if editing.channels_last(shape) else shape[1]


def normalize(model: onnx.ModelProto, manifest: Manifest) -> onnx.ModelProto:
    """Gives the graph in the back ends' form. It changes `model` on the way."""
    size, declared = manifest.input.size, declared_size(model)
    task = manifest.signature().first
    if size and declared and size != declared:
        raise ModelError(f"The graph takes pictures of {declared}, but input.size is {size}")
    if (planes := declared_planes(model)) not in (None, manifest.input.planes):
        channels = manifest.input.channels
        raise ModelError(f"The graph takes {planes} channels, but input.channels is {channels}")
    editing.replace(model.graph.input, [image_input(model)])
    del model.graph.output[1:]
    model.ir_version = max(model.ir_version, 4)  # before 4, weights had to be inputs

    instance_norm.expand_tensorrt_nodes(model)
    opsets.replace_withdrawn(model)
    _free_reshapes(model)
    _take_float_planes(model.graph)
    if isinstance(task, Classify):
        if manifest.format == 1 and not manifest.output:
            activation.remove_softmax(model.graph)
        else:
            activation.remove(model.graph, task.activation)
    if not size:
        _freeze_scales(model, declared or (64, 64))
    editing.prune(model.graph)
    model = opsets.upgrade(model)

    graph = model.graph
    del graph.value_info[:]
    sides = size[::-1] if size else ("H", "W")
    editing.set_shape(graph.input[0], ["N", manifest.input.planes, *sides])
    output = graph.output[0]
    if size and len(editing.shape_of(output)) != 2:
        editing.append(graph, "Flatten")
    if not size and editing.channels_last(editing.shape_of(output)):
        editing.append(graph, "Transpose", perm=[0, 3, 1, 2])
    if output.type.tensor_type.elem_type != TensorProto.FLOAT:
        editing.append(graph, "Cast", to=TensorProto.FLOAT)
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    editing.set_shape(output, ["N", None] if size else ["N", None, None, None])
    return model


def image_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    inputs = editing.real_inputs(model.graph)
    takes = editing.describe(inputs) or "nothing"
    if len(inputs) != 1:
        raise ModelError(
            f"The graph has {len(inputs)} inputs, but foveate gives a model only a picture. "
            f"It takes {takes}. Export the part that takes the picture, with the rest fixed"
        )
    shape = editing.shape_of(inputs[0])
    if len(shape) != 4 or not (shape[1] in (None, 1, 3) or editing.channels_last(shape)):
        raise ModelError(
            f"The graph takes {takes}, which is no batch of grey or colour pictures. "
            "Export it to take Nx3xHxW or Nx1xHxW, or the same with the channels last"
        )
    return inputs[0]


def _take_float_planes(graph: onnx.GraphProto) -> None:
    image = graph.input[0]

    def prepend(op: str, **attributes: Any) -> None:
        name = f"{image.name}/before_{op}"
        graph.node.insert(0, helper.make_node(op, [name], [image.name], name, **attributes))
        image.name = name

    if (kind := image.type.tensor_type.elem_type) != TensorProto.FLOAT:
        prepend("Cast", to=kind)
        image.type.tensor_type.elem_type = TensorProto.FLOAT
    if editing.channels_last(shape := editing.shape_of(image)):
        prepend("Transpose", perm=[0, 2, 3, 1])
        editing.set_shape(image, [shape[0], shape[3], shape[1], shape[2]])


def _free_reshapes(model: onnx.ModelProto) -> None:
    """An export at a fixed batch writes that number into the shapes that it reshapes to."""
    graph = model.graph
    if (batch := editing.shape_of(graph.input[0])[0]) is None:
        return
    inferred = shape_inference.infer_shapes(model).graph
    shapes = {v.name: editing.shape_of(v) for v in (*inferred.value_info, *inferred.input)}
    for node in graph.node:
        if node.op_type != "Reshape" or shapes.get(node.input[0], [])[:1] != [batch]:
            continue
        target = editing.constant_value(graph, node.input[1])
        if target is not None and list(target[:1]) == [batch]:
            freed = np.array([0, *target[1:]], np.int64)  # 0 copies the input's length
            node.input[1] = editing.add_constant(graph, f"{node.output[0]}/shape", freed)
            del node.attribute[:]  # allowzero


def _freeze_scales(model: onnx.ModelProto, size: Size) -> None:
    """Old exporters compute each scale from shapes, which TensorRT and FP16 can't follow."""
    graph = model.graph
    slot = 1 if editing.opset_of(model) < 11 else 2
    computed = [
        node
        for node in graph.node
        if node.op_type in ("Upsample", "Resize")
        and any(node.input[slot : slot + 1])
        and editing.constant_value(graph, node.input[slot]) is None
    ]
    if not computed:
        return
    names = [node.input[slot] for node in computed]
    graph.output.extend(helper.make_empty_tensor_value_info(name) for name in set(names))
    batch = editing.shape_of(graph.input[0])[0] or 1
    blank = np.zeros((batch, 3, size[1], size[0]), np.float32)
    values = files.open_session(model).run(names, {graph.input[0].name: blank})
    del graph.output[1:]
    for node, scales in zip(computed, values, strict=True):
        node.input[slot] = editing.add_constant(graph, f"{node.output[0]}/scales", scales)
