"""A tiny classifier with one InstanceNorm, with which to try a back end."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from foveate.repository.graph import editing
from foveate.repository.labels import write_labels
from foveate.repository.manifest import Manifest
from foveate.repository.store import StoredModel
from foveate.repository.versions import GRAPH, LABELS, MANIFEST
from foveate.tasks.input import Input

_GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
test_model (float[N, 3, 64, 64] image) => (float[N, 128] logits) {
    features = Conv<strides = [4, 4]>(image, kernel)
    normal = InstanceNormalization(features, scale, bias)
    active = Relu(normal)
    pooled = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(active)
    logits = Flatten(pooled)
}
"""


def write(folder: Path) -> StoredModel:
    model, random = onnx.parser.parse_model(_GRAPH), np.random.default_rng(0)
    for name, shape in {"kernel": (8, 3, 4, 4), "scale": (8,), "bias": (8,)}.items():
        editing.add_constant(model.graph, name, random.standard_normal(shape, np.float32))
    folder.mkdir()
    onnx.save(model, folder / GRAPH)
    write_labels(folder / LABELS, [str(index) for index in range(128)])
    spec = Input(size=(64, 64))
    manifest = Manifest(format=1, task="classify", instance_norm="native", max_batch=1, input=spec)
    manifest.write(folder / MANIFEST)
    return StoredModel.open(folder)
