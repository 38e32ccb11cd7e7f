"""Chooses the outputs of a graph that are served."""

import copy
import math
import shlex

import onnx
from onnx import ModelProto, TensorProto, ValueInfoProto

from foveate.errors import SetupError
from foveate.importing.sources import kinds
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import Findings, Question
from foveate.repository.graph import activation, editing, quantized

_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)
_BYTES = (TensorProto.UINT8, TensorProto.INT8)


def choose(model: ModelProto, found: Findings) -> dict[str, ModelProto]:
    """Cuts `model` down to the served outputs, finds its task, and gives a graph for each head."""
    values = editing.inferred_values(model)
    outputs = [values[value.name] for value in model.graph.output]

    def named(name: str) -> ValueInfoProto:
        if name not in editing.producers(model.graph):
            listed = editing.describe(outputs)
            raise SetupError(f"The graph has no tensor {name}. Its outputs are {listed}")
        return values.get(name) or onnx.helper.make_tensor_value_info(name, TensorProto.FLOAT, None)

    if found.heads:
        chosen = list(map(named, found.heads))
        _keep(model, chosen, found)
        branches = {name: copy.deepcopy(model) for name in found.heads}
        for branch, output in zip(branches.values(), model.graph.output, strict=True):
            editing.replace(branch.graph.output, [output])
            editing.prune(branch.graph)
        return branches
    if name := found["output"] or _inherited(model, values, found):
        output = named(name)
        _deduce_task(model, [output], found)
    else:
        kinds.refuse_detector(model)
        _deduce_task(model, outputs, found)
        output = _only(model, outputs, found)
    _keep(model, [output], found)
    return {"": model}


def rivals(model: ModelProto, found: Findings) -> list[str]:
    """The outputs that fit the labels, if there are several and none is inherited."""
    values = editing.inferred_values(model)
    outputs = [values[value.name] for value in model.graph.output]
    count = len(found["labels"] or ())
    names = [value.name for value in _distinct(model, outputs) if _width(value) == count]
    return names if len(names) > 1 and not _inherited(model, values, found) else []


def _inherited(model: ModelProto, values: dict[str, ValueInfoProto], found: Findings) -> str | None:
    """Finds the output that the version in use serves. Our own nodes added "/..." to its name."""
    name, is_inner = found["stored_output"] or "", found["task"] == "embed"
    names = [value.name for value in model.graph.output]
    while name and not (name in names or (is_inner and name in values and _is_row(values[name]))):
        name = name.rpartition("/")[0]
    # Exporters number the tensors that nobody named, so an inner one's number means nothing.
    if not name or [name] == names or (name.isdecimal() and name not in names):
        return None
    found.learn(Origin.INHERITED, "as in the version in use", output=name)
    return name


def _deduce_task(model: ModelProto, outputs: list[ValueInfoProto], found: Findings) -> None:
    reason, gives_picture = "from the shape of the graph's output", _is_picture(outputs[0])
    last = activation.final_node(model.graph, outputs[0].name)
    has_classes = found.flag("labels") or (last and last.op_type != "Sigmoid")
    if gives_picture and has_classes and not any(map(_is_row, outputs)):
        raise kinds.unserved(outputs)
    if gives_picture and not (found["labels"] and len(outputs) > 1):
        found.state(reason, task="stylize")
    found.learn(Origin.IMPLIED, reason, task="classify")


def _only(model: ModelProto, outputs: list[ValueInfoProto], found: Findings) -> ValueInfoProto:
    count = len(found["labels"] or ()) if found["task"] == "classify" else 0
    if found.is_style:
        able, role = list(filter(_is_picture, outputs)), "the picture"
        able = able or [value for value in outputs if len(editing.shape_of(value)) in (0, 4)]
    else:
        rows = [value for value in outputs if _is_row(value) or _width(value) == count]
        able = [value for value in rows if _type(value) in (*_FLOATS, *_BYTES)] or rows
        role = "the scores" if found["task"] == "classify" else "the embedding"
    if found["task"] == "classify":
        able = _distinct(model, able)
    if not able:
        raise kinds.unserved(outputs)
    if len(able) == 1:
        if len(outputs) > 1:
            found.state(f"of {len(outputs)} outputs, it holds {role}", output=able[0].name)
        return able[0]
    fitting = [value for value in able if count and _width(value) in (count, None)]
    if count == 2 and not fitting:
        fitting = [value for value in able if _width(value) == 1]
    text = f"Which output holds {role}? They are {editing.describe(able)}. Pass --output NAME"
    if not found.is_style:
        text += ", or serve several with --head NAME=LABELS_FILE and --head NAME=embed"
    likely = (fitting or able)[0]
    usual = {"output": likely.name} if len(fitting) == 1 else None
    flag = f"--output {shlex.quote(likely.name) if usual else 'NAME'}"
    found.ask(Question("output", f"{text}.", flag, usual))
    return likely


def _distinct(model: ModelProto, outputs: list[ValueInfoProto]) -> list[ValueInfoProto]:
    """Logits and their softmax give the same scores."""
    logits = {activation.logits_name(model.graph, value.name) for value in outputs}
    return [value for value in outputs if value.name not in logits]


def _keep(model: ModelProto, outputs: list[ValueInfoProto], found: Findings) -> None:
    graph, kept = model.graph, []
    for output in outputs:
        editing.replace(graph.output, [output])
        quantized.widen_output(graph)
        _restore_batch(graph)
        if _type(graph.output[0]) not in _FLOATS and not found.is_style:
            source = editing.producers(graph)[output.name].input[0]
            raise SetupError(
                f"The output {output.name} holds no real numbers: "
                f"pass --output with a tensor that it is made from, such as {source}"
            )
        kept.append(copy.deepcopy(graph.output[0]))
    editing.replace(graph.output, kept)
    editing.prune(graph)
    if not any(node.domain == "ai.onnx.ml" for node in graph.node):
        imports = (each for each in model.opset_import if each.domain != "ai.onnx.ml")
        editing.replace(model.opset_import, imports)


def _restore_batch(graph: onnx.GraphProto) -> None:
    """A bare `squeeze()` in a model that was exported for one picture drops the batch too."""
    output = graph.output[0]
    shape = editing.shape_of(output)
    squeezed = not shape or (len(shape) == 1 and shape[0] not in (None, 1))
    known = output.type.tensor_type.HasField("shape")
    if known and squeezed and editing.shape_of(graph.input[0])[0] == 1:
        editing.append(graph, "Flatten", axis=0)
        editing.set_shape(output, [1, *(shape or [1])])


def _type(value: ValueInfoProto) -> int:
    return value.type.tensor_type.elem_type


def _is_row(value: ValueInfoProto) -> bool:
    """Whether a tensor has one list of numbers for each picture, and not a grid or a sequence."""
    return sum(side != 1 for side in editing.shape_of(value)[1:]) <= 1


def _width(value: ValueInfoProto) -> int | None:
    shape = editing.shape_of(value)
    return (math.prod(side or 0 for side in shape[1:]) or None) if shape else None


def _is_picture(value: ValueInfoProto) -> bool:
    shape = editing.shape_of(value)
    if editing.channels_last(shape):
        return shape[3] == 3 and shape[1:3] != [1, 1]
    return len(shape) == 4 and shape[1] == 3 and shape[2:] != [1, 1]
