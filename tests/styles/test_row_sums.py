"""A style's InstanceNorm on the CPU, against FP64."""

import numpy as np
import onnx.parser
import pytest

from foveate.repository.graph import files
from foveate.repository.graph.row_sums import sum_norms_by_rows
from foveate.repository.reference import Reference
from foveate.repository.store import StoredModel
from tests.support import models

SCALE, BIAS, EPSILON = np.array([20, 30, 40]), np.array([100, 120, 140]), 1e-5


def norm(opset, sides="H, W"):
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": {opset}]>
        norm (float[N, 3, {sides}] x) => (float[N, 3, {sides}] y)
        <float[3] scale = {{20, 30, 40}}, float[3] bias = {{100, 120, 140}}>
        {{ y = InstanceNormalization(x, scale, bias) }}
    """)


def exact(tensor):
    planes = tensor[0].reshape(3, -1).T.astype(np.float64)
    normalized = (planes - planes.mean(0)) / np.sqrt(planes.var(0) + EPSILON)
    return normalized * SCALE + BIAS


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize("size", [(1, 1), (9, 5), (2048, 2048)])
def test_a_bright_picture_with_faint_detail(opset, size, tmp_path):
    stored = StoredModel.open(models.store(tmp_path / "net", norm(opset), models.style_manifest()))
    tensor = np.random.default_rng(0).integers(230, 232, (1, 3, *size[::-1])).astype(np.float32)
    reference = Reference(stored)
    (bgr,) = reference.infer(tensor, reference.signature.window(size, max(size)))
    assert np.abs(bgr.reshape(-1, 3)[:, ::-1] - exact(tensor)).max() < 1


def test_a_tensor_with_no_rows_keeps_its_norm():
    sum_norms_by_rows(model := norm(17, "L"))
    tensor = np.random.default_rng(0).random((1, 3, 50), np.float32)
    (got,) = files.run(files.open_session(model), tensor)
    assert np.allclose(got[0].T, exact(tensor), atol=1e-3)
