"""Brings a graph, however it was exported, into the one form that the back ends run.

That form has one float32 NCHW input with a free batch, and one float32 output: rows of logits
from a classifier, or a picture of the input's size from a style net. A graph already in it is
left as it is.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, shape_inference, version_converter

from foveate.errors import ModelError, one_line
from foveate.images.geometry import Size
from foveate.repository.graph import editing, files, instance_norm
from foveate.repository.manifest import Manifest

_OPSET = 17
_RESHAPING = ("Identity", "Reshape", "Flatten", "Squeeze", "Cast")


def declared_size(model: onnx.ModelProto) -> Size | None:
    shape = editing.shape_of(_image_input(model))
    height, width = shape[1:3] if _channels_last(shape) else shape[2:]
    return (width, height) if width and height else None


def normalize(model: onnx.ModelProto, manifest: Manifest) -> onnx.ModelProto:
    """Uses up `model`."""
    size, declared = manifest.input.size, declared_size(model)
    gives_rows = not manifest.open_task().gives_picture
    if size and declared and size != declared:
        raise ModelError(f"The graph takes pictures of {declared}, but input.size is {size}")
    editing.replace(model.graph.input, [_image_input(model)])
    del model.graph.output[1:]
    model.ir_version = max(model.ir_version, 4)  # before 4, weights had to be inputs

    instance_norm.expand_tensorrt_nodes(model)
    _free_reshapes(model)
    _take_float_planes(model.graph)
    if gives_rows:
        _remove_softmax(model.graph)
    else:
        _freeze_scales(model, declared or (64, 64))
    editing.prune(model.graph)
    model = _upgrade(model)

    graph = model.graph
    del graph.value_info[:]
    editing.set_shape(graph.input[0], ["N", 3, *(size[::-1] if size else ("H", "W"))])
    output = graph.output[0]
    if gives_rows and len(editing.shape_of(output)) != 2:
        _append(graph, "Flatten")
    if output.type.tensor_type.elem_type != TensorProto.FLOAT:
        _append(graph, "Cast", to=TensorProto.FLOAT)
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    editing.set_shape(output, ["N", None] if gives_rows else ["N", None, None, None])
    return model


def _image_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    inputs = editing.real_inputs(model.graph)
    shapes = [editing.shape_of(value) for value in inputs]
    if len(inputs) != 1 or len(shapes[0]) != 4 or 3 not in (shapes[0][1] or 3, shapes[0][3]):
        raise ModelError(f"The graph must take one batch of colour pictures, but takes {shapes}")
    return inputs[0]


def _channels_last(shape: list[int | None]) -> bool:
    return shape[3] == 3 and shape[1] != 3


def _take_float_planes(graph: onnx.GraphProto) -> None:
    image = graph.input[0]

    def prepend(op: str, **attributes: Any) -> None:
        name = f"{image.name}/before_{op}"
        graph.node.insert(0, helper.make_node(op, [name], [image.name], name, **attributes))
        image.name = name

    if (kind := image.type.tensor_type.elem_type) != TensorProto.FLOAT:
        prepend("Cast", to=kind)
        image.type.tensor_type.elem_type = TensorProto.FLOAT
    if _channels_last(shape := editing.shape_of(image)):
        prepend("Transpose", perm=[0, 2, 3, 1])
        editing.set_shape(image, [shape[0], 3, shape[1], shape[2]])


def _append(graph: onnx.GraphProto, op: str, **attributes: Any) -> None:
    output = graph.output[0]
    name = f"{output.name}/{op}"
    graph.node.append(helper.make_node(op, [output.name], [name], name, **attributes))
    output.name = name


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


def _remove_softmax(graph: onnx.GraphProto) -> None:
    """The worker applies its own, and the self-check needs logits."""
    producers = editing.producers(graph)
    node = producers.get(graph.output[0].name)
    while node and node.op_type in _RESHAPING:
        node = producers.get(node.input[0])
    if node and node.op_type in ("Softmax", "LogSoftmax"):
        node.op_type = "Identity"
        del node.attribute[:]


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


def _upgrade(model: onnx.ModelProto) -> onnx.ModelProto:
    if (opset := editing.opset_of(model)) >= 13:
        return model
    try:
        model = version_converter.convert_version(model, _OPSET)
    except Exception as error:
        raise ModelError(f"Can't upgrade the graph from opset {opset}: {one_line(error)}") from None
    model.ir_version = max(model.ir_version, 8)
    for node in model.graph.node:
        if node.op_type == "Resize" and opset < 11:
            # The converter leaves these at their new defaults, which shift the picture.
            old = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            merged = editing.attributes_of(node) | old
            editing.replace(node.attribute, (helper.make_attribute(*i) for i in merged.items()))
    return model
