"""Makes a style net take pictures of any size, and give them in the range that is packed."""

from typing import Any

import numpy as np
import onnx
import onnxruntime

from foveate.errors import ModelError, SetupError
from foveate.images.geometry import STYLE_MULTIPLE, Size
from foveate.images.samples import sample
from foveate.importing.graph import any_size
from foveate.importing.sources.findings import Findings, Question
from foveate.repository.checks import prepare
from foveate.repository.graph import editing, files
from foveate.repository.graph.normalize import declared_size, normalize

_ANY_SIZE = (128, 64)
_MULTIPLES = (STYLE_MULTIPLE, 8, 16, 32, 64, 128, 256)
_PICTURES = 4
_DARKEST = 0.02  # of white: a picture with nothing brighter is black
_MARGIN = 0.1
_MOST_OUTSIDE = 0.25  # a real style overshoots black and white in a few percent of its values


def adapt(model: onnx.ModelProto, found: Findings) -> onnx.ModelProto:
    fixed = declared_size(model)
    model = normalize(model, found.manifest())
    width, height = fixed or _ANY_SIZE
    editing.set_shape(model.graph.input[0], [1, 3, height, width])
    if fixed:
        any_size.scale_resizes(model)
    if fused := any_size.fuse_instance_norms(model):
        found.remarks.append(f"InstanceNorms put together from separate operators: {fused}")
    editing.set_shape(model.graph.input[0], ["N", 3, "H", "W"])

    session = files.open_session(model, steady_shape=False)
    if (multiple := _find_multiple(session, fixed)) != STYLE_MULTIPLE:
        found.state("the graph runs only on sides that this divides", multiple=multiple)
    signature = found.manifest().signature()
    tensors = (prepare(sample(seed), signature)[np.newaxis] for seed in range(_PICTURES))
    values = np.hstack([files.run(session, tensor)[0].reshape(3, -1) for tensor in tensors])
    _ask_range(found, values)
    low, high = (np.array(end, np.float32).reshape(-1, 1) for end in found["output_range"])
    if not (found.questions or found.flag("output_range")):
        _check_range(values, low, high)
    if low.any() or (high != signature.input.white).any():
        editing.append(model.graph, "Sub", low[..., np.newaxis])
        editing.append(model.graph, "Mul", (signature.input.white / (high - low))[..., np.newaxis])
    return model


def stored_range(graph: onnx.GraphProto, white: float) -> tuple[Any, Any]:
    """The output range that `adapt` was given for a stored style."""
    name = graph.output[0].name
    gain = editing.constant_value(graph, f"{name}/0")
    low = editing.constant_value(graph, f"{name.removesuffix('/Mul')}/0")
    if not name.endswith("/Sub/Mul") or gain is None or low is None:
        return 0, white
    return low.squeeze().tolist(), (low + white / gain).squeeze().tolist()


def _find_multiple(session: onnxruntime.InferenceSession, fixed: Size | None) -> int:
    """A skip connection needs sides that can be halved as often as the net halves them."""
    fault = ""
    for multiple in _MULTIPLES:
        for across, down in ((2, 2), (3, 5)):  # the least that is sent, and odd multiples
            tensor = np.zeros((1, 3, down * multiple, across * multiple), np.float32)
            try:
                shape = files.run(session, tensor)[0].shape
            except ModelError as error:
                only = f"runs at {fixed[0]}x{fixed[1]} only" if fixed else "does not run"
                fault = f"The graph {only}. Export it with a free height and width. {error}"
                break
            if shape != tensor.shape:
                fault = (
                    f"The graph turns a tensor of {tensor.shape} into {shape}, as an upscaler or "
                    "a segmenter does. A style must give a colour picture of its input's size"
                )
                if shape[-1] >= 2 * tensor.shape[-1] > 64:  # larger trials would only be slow
                    raise SetupError(fault)
                break
        else:
            return multiple
    raise SetupError(fault)


def _ask_range(found: Findings, values: np.ndarray) -> None:
    # ONNX's key speaks of the output too.
    found.state("from the file's Image.NominalPixelRange", output_range=found["pixel_range"])
    if found["output_range"]:
        return
    spec = found.input()
    ends = spec.bias, [bias + 255 * gain for bias, gain in zip(spec.bias, spec.gain, strict=True)]
    rounded = (np.round(ends, 6) + 0.0).tolist()  # the sum turns -0.0 into 0.0
    low, high = (end[0] if len(set(end)) == 1 else end for end in rounded)
    seen = "" if found.questions else f" It gives values from {_span(values)}."
    text = f"Which of the style's values are black and white?{seen} Pass --output-range=LOW,HIGH."
    flags = f"--output-range={np.min(low):g},{np.max(high):g}"
    found.ask(Question("output range", text, flags, {"output_range": (low, high)}))


def _check_range(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    levels = (values - low) / (high - low)
    outside = np.mean((levels < -_MARGIN) | (levels > 1 + _MARGIN))
    if levels.max() < _DARKEST or outside > _MOST_OUTSIDE:
        raise SetupError(
            f"The graph gives values from {_span(values)}, which is no picture from "
            f"{_span(np.array([low, high]))}. Pass --output-range=LOW,HIGH, "
            "and --white, --mean and --std for its input"
        )


def _span(values: np.ndarray) -> str:
    return f"{values.min():.3g} to {values.max():.3g}"
