"""A user's ONNX file. What it does not say of itself is assumed to be of the commonest kind."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from foveate.errors import SetupError
from foveate.repository.graph import activation, editing, files, instance_norm, opsets, quantized
from foveate.repository.graph.normalize import declared_size, image_input
from foveate.repository.sources.findings import IMAGENET, LEVELS, Findings
from foveate.repository.sources.metadata import read_metadata
from foveate.repository.sources.outputs import is_row, keep_one_output
from foveate.repository.sources.probe import probe
from foveate.repository.sources.scores import settle_activation
from foveate.repository.sources.styles import adapt_style
from foveate.tasks import TASKS

_NEUTRAL = {"mean": (0, 0, 0), "std": (1, 1, 1)}
_LARGEST_FOR_WHITE_1 = 4  # a mean or a deviation above this is in levels of 255


def read_onnx(path: Path, found: Findings) -> onnx.ModelProto:
    model = files.read(path)
    image = image_input(model)
    instance_norm.expand_tensorrt_nodes(model)
    opsets.replace_withdrawn(model)
    read_metadata(model, found)
    keep_one_output(model, found)
    task = TASKS[found["task"]]
    if not task.gives_picture:
        _settle_size(model, found)
    kind = helper.tensor_dtype_to_np_dtype(image.type.tensor_type.elem_type)
    _settle_levels(found, kind)
    if kind.kind in "iu":
        _check_whole_levels(found, kind)
        quantized.widen_input(model.graph)
    if quantized.computes_on_integers(model.graph):
        found.remarks.append(
            "The graph computes on 8-bit integers, which TensorRT can't, so it runs only on the "
            "CPU. For a GPU, add the float model, or one quantized in the QDQ format"
        )

    if task.gives_picture:
        return adapt_style(model, found)
    if task.labelled:
        found.require_labels()
        settle_activation(model, found)
    else:
        _settle_embedding(model, found)
    return model


def _settle_size(model: onnx.ModelProto, found: Findings) -> None:
    found.infer("from the graph's input", size=declared_size(model))
    if not found["size"]:
        raise SetupError("The graph does not fix its input's size: pass --size")
    if not found["resize"]:
        found.infer("assumed, as is usual for ImageNet", resize=max(found["size"]) * 256 // 224)


def _settle_levels(found: Findings, kind: np.dtype) -> None:
    given = found.choices.input
    paints = TASKS[found["task"]].gives_picture
    if LEVELS & given.keys():
        if found["mean"] and found["std"]:  # the file's own would not go with the user's
            found.infer("neutral, beside the flags", **_NEUTRAL)
        numbers = [*given.get("mean", ()), *given.get("std", ())]
        if set(numbers) - {0, 1}:
            large = max(map(abs, numbers)) > _LARGEST_FOR_WHITE_1
            found.infer("from the size of --mean and --std", white=255 if large else 1)
    if found["white"]:
        return
    if kind.kind in "iu":
        found.infer(f"the graph takes {kind}", white=255)
    elif paints:
        found.infer("assumed, as is usual for a style", white=255)
    elif not LEVELS & given.keys():
        order = -1 if found["channels"] == "bgr" else 1
        usual = {key: values[::order] for key, values in IMAGENET.items()}
        found.infer("assumed, as is usual for ImageNet", **usual)


def _check_whole_levels(found: Findings, kind: np.dtype) -> None:
    """A cast to whole numbers would wreck values that were scaled, or that do not fit."""
    spec, limits = found.input(), np.iinfo(kind)
    fits = all(limits.min <= black <= limits.max - 255 for black in spec.bias)
    if not (fits and np.allclose(spec.gain, 1)):
        mean = 128 if limits.max < 255 else 0
        raise SetupError(
            f"The graph takes {kind}, which can't hold normalized values. "
            f"Pass --white 255 --mean {mean} --std 1"
        )


def _settle_embedding(model: onnx.ModelProto, found: Findings) -> None:
    if not found.choices.output:
        cure = "Pass --output with the name of the tensor that holds the embedding"
        if last := activation.final_node(model.graph):
            raise SetupError(f"The graph ends in {last.op_type}, as a classifier does. {cure}")
        if not is_row(output := model.graph.output[0]):
            shape = editing.shape_of(output)[1:]
            raise SetupError(f"The output {output.name} has shape {shape}, not one row. {cure}")
    row = probe(model, found.manifest({"size": 1}))[0]
    found.infer("from a trial run", embedding=row.size)
