"""Which values a graph takes for black and for white."""

from typing import Any

import numpy as np
import onnx

from foveate.errors import SetupError
from foveate.importing.deducing.probe import Probe
from foveate.importing.sources import conventions
from foveate.importing.sources.facts import Origin
from foveate.importing.sources.findings import LEVELS, Findings, Question
from foveate.repository.graph import editing, quantized

_KEEP_LEVELS = (*editing.LAYOUT_OPS, "Cast", "Resize", "Upsample", "Pad", "Slice")
_REORDERING = ("Gather", "Split", "Concat")  # as when a graph turns RGB into BGR itself
_UNMOVED = 1e-3  # of the outputs' size


def read(model: onnx.ModelProto, found: Findings) -> None:
    """Learns the levels from the input's type, or from a graph that normalizes pixels itself."""
    if (kind := _input_type(model)).kind in "iu":
        found.offer_input(Origin.STATED, f"the graph takes {kind}", white=255)
    elif found.origin(*LEVELS) < Origin.STATED and (own := own_input(model)):
        found.forget(*LEVELS)
        found.offer_input(Origin.IMPLIED, "the graph begins by normalizing pixels itself", **own)


def ask(found: Findings) -> None:
    if found.origin(*LEVELS):
        found.learn(
            Origin.IMPLIED, "", white=255 if found.is_style else 1
        )  # as after --mean 0 --std 1
        if found.choices.assume:
            found.remarks.append("The levels were known, so --assume did not change them")
        return
    name = found.choices.assume or ("bytes" if found.is_style else "imagenet")
    text = (
        "Which levels does the model take? Pass --white, --mean and --std, or --assume imagenet "
        "(its mean and deviation), inception (-1 to 1), caffe (BGR from 0 to 255, less a mean), "
        "unit (0 to 1) or bytes (0 to 255)."
    )
    usual = conventions.levels(name, found["channels"])
    found.ask(Question("levels", text, f"--assume {name}", usual))


def drop_if_idle(model: onnx.ModelProto, found: Findings) -> None:
    """A graph that standardizes each picture by its own statistics takes any levels."""
    probe = Probe(model, found)
    usual = probe.rows()
    for name in conventions.LEVELS:
        other = probe.rows(found.input(**conventions.levels(name, found["channels"])))
        if not np.linalg.norm(other - usual) < _UNMOVED * np.linalg.norm(usual - usual.mean(0)):
            return
    found.drop("levels")
    any_levels = conventions.levels("bytes", found["channels"])
    found.learn(Origin.MEASURED, "in a test run, the levels changed nothing", **any_levels)


def widen_whole_levels(model: onnx.ModelProto, found: Findings) -> None:
    """A cast to whole numbers would wreck values that were scaled, or that do not fit."""
    if (kind := _input_type(model)).kind not in "iu":
        return
    spec, limits = found.input(size=(1, 1), fit=None, resize=None), np.iinfo(kind)
    fits = all(limits.min <= black <= limits.max - 255 for black in spec.bias)
    if not (fits and np.allclose(spec.gain, 1)):
        cure = f"Pass --white 255 --mean {128 if limits.max < 255 else 0} --std 1"
        raise SetupError(f"The graph takes {kind}, which can't hold normalized values. {cure}")
    quantized.widen_input(model.graph)


def _input_type(model: onnx.ModelProto) -> np.dtype:
    return onnx.helper.tensor_dtype_to_np_dtype(model.graph.input[0].type.tensor_type.elem_type)


def own_input(model: onnx.ModelProto) -> dict[str, Any]:
    """Reads the white and the channels from a graph that normalizes pixels itself, as in Keras."""
    graph = model.graph
    pixels = {graph.input[0].name}
    swaps: list[bool | None] = []
    own: dict[str, Any] = {}
    for node in graph.node:
        if not pixels.intersection(node.input) or node.op_type == "Shape":
            continue
        pixels.update(node.output)
        if node.op_type in (*_KEEP_LEVELS, *_REORDERING):
            swaps.append(_swaps(model, node))
            continue
        operands = [editing.constant_value(graph, name) for name in node.input]
        values = next((each for each in operands if each is not None and each.size <= 3), None)
        if values is None or not values.all():
            break
        if node.op_type in ("Mul", "Div") and not own:
            divisor = values if node.op_type == "Div" else 1 / values
            if ((divisor > 127) & (divisor < 257)).all():
                own = {"white": 255}
                continue
        if node.op_type in ("Sub", "Add"):
            mean = values if node.op_type == "Sub" else -values
            for white in (1, 255):
                if (abs(mean / white - 0.45) < 0.1).all():  # as every usual mean is
                    return {"white": white} | own | _own_channels(mean.ravel() / white, swaps)
        break
    return own


def _swaps(model: onnx.ModelProto, node: onnx.NodeProto) -> bool | None:
    """Says whether the node swaps red and blue, or gives None if that can't be told."""
    if node.op_type == "Gather":
        order = editing.constant_value(model.graph, node.input[1])
        return True if order is not None and order.tolist() == [2, 1, 0] else None
    if node.op_type == "Slice" and any(node.input[4:]):
        axes, steps = (editing.constant_value(model.graph, name) for name in node.input[3:])
        if axes is None or steps is None:
            return None
        value = editing.inferred_values(model).get(node.input[0])
        shape = editing.shape_of(value) if value else []
        return any(shape[axis] == 3 for axis in axes[steps < 0]) if shape else None
    return None if node.op_type in _REORDERING else False


def _own_channels(mean: np.ndarray, swaps: list[bool | None]) -> dict[str, str]:
    """Finds BGR by the order in which a graph subtracts ImageNet's mean, as Caffe's models do."""
    rgb = conventions.LEVELS["imagenet"]["mean"]
    if None not in swaps and mean.size == 3:
        given = mean[::-1] if swaps.count(True) % 2 else mean
        if np.allclose(given, rgb[::-1], atol=0.01):
            return {"channels": "bgr"}
    return {}
