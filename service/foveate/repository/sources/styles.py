"""Makes a style net take pictures of any size, and give them in the range that is packed."""

import numpy as np
import onnx

from foveate.errors import ModelError, SetupError
from foveate.repository.graph import any_size, editing
from foveate.repository.graph.normalize import declared_size, normalize
from foveate.repository.sources.findings import Findings
from foveate.repository.sources.probe import probe

_ANY_SIZE = (64, 48)
_DARKEST = 0.02  # of white: a picture with nothing brighter is black
_MARGIN = 0.1
_MOST_OUTSIDE = 0.25  # a real style overshoots black and white in a few percent of its values


def adapt_style(model: onnx.ModelProto, found: Findings) -> onnx.ModelProto:
    manifest, fixed = found.manifest(), declared_size(model)
    model = normalize(model, manifest)
    width, height = fixed or _ANY_SIZE
    editing.set_shape(model.graph.input[0], [1, 3, height, width])
    if fixed:
        any_size.scale_resizes(model)
    if fused := any_size.fuse_instance_norms(model):
        found.remarks.append(f"InstanceNorms put together from separate operators: {fused}")
    editing.set_shape(model.graph.input[0], ["N", 3, "H", "W"])

    try:
        values = np.concatenate([picture.ravel() for picture in probe(model, manifest)])
    except ModelError as error:
        if not fixed:
            raise
        cure = "Export it with a free height and width"
        raise SetupError(f"The graph runs at {width}x{height} only. {cure}. {error}") from None
    white = manifest.input.white
    if not (span := found.choices.output_range):
        span = found["pixel_range"] or (0, white)  # ONNX's key speaks of the output too
        found.infer("assumed from the input's range; see --output-range", output_range=span)
        _check_range(values, span)
    low, high = span
    if (low, high) != (0, white):
        editing.append(model.graph, "Sub", np.array(low, np.float32))
        editing.append(model.graph, "Mul", np.array(white / (high - low), np.float32))
    return model


def _check_range(values: np.ndarray, span: tuple[float, float]) -> None:
    levels = (values - span[0]) / (span[1] - span[0])
    outside = np.mean((levels < -_MARGIN) | (levels > 1 + _MARGIN))
    if levels.max() < _DARKEST or outside > _MOST_OUTSIDE:
        raise SetupError(
            f"The graph gives values from {values.min():.3g} to {values.max():.3g}, which is no "
            f"picture from {span[0]:g} to {span[1]:g}. Pass --output-range=LOW,HIGH, "
            "and --white, --mean and --std for its input"
        )
