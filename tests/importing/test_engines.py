"""What the GPU is handed for each kind of model: it builds, and its answers hold in FP16."""

import numpy as np
import onnx
import pytest

from foveate.images.samples import sample
from foveate.repository.checks import prepare
from foveate.repository.graph import files, quantized
from foveate.repository.graph.half import to_half
from foveate.repository.store import Store
from tests.support import exports
from tests.support.exports import CLASSIFIERS, EMBEDDERS, STYLES
from tests.support.recipes import recipe_for, rtx

CASES = CLASSIFIERS | EMBEDDERS | STYLES


def stored(folder, name):
    case = CASES[name]
    assert exports.add(folder, name, case.model, case.flags, case.labels) == 0
    return Store(folder).open(name)


@pytest.mark.parametrize(
    "name", ["quantized", "uint8-nhwc-quantized", "bytes-out", "unit-length", "opset-7", "nhwc"]
)
def test_its_engine_builds(tmp_path, name):
    model = stored(tmp_path, name)
    recipe = recipe_for(model.manifest, "fp16")
    from foveate.backends.cuda.engines.plans import Target, build_plan

    graph = recipe.prepare(onnx.load(model.graph))
    assert build_plan(rtx(), graph, recipe.profile, Target(89, 8 << 30), print)


def test_quantizing_in_floats_gives_the_same_logits(tmp_path):
    model = stored(tmp_path, "quantized")
    graph, planes = onnx.load(model.graph), prepare(sample(0), model.signature)[np.newaxis]
    expected = files.run(files.open_session(graph), planes)
    quantized.to_float(graph)
    assert not any("uantize" in node.op_type for node in graph.graph.node)
    np.testing.assert_allclose(files.run(files.open_session(graph), planes), expected, atol=0.01)


def test_a_length_is_taken_in_fp32_from_start_to_end(tmp_path):
    half = to_half(onnx.load(stored(tmp_path, "unit-length").graph))
    graph = onnx.shape_inference.infer_shapes(half, check_type=True, strict_mode=True).graph
    kinds = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}
    start = [node.op_type for node in graph.node].index("Mul")
    assert {kinds[node.output[0]] for node in graph.node[start:]} == {onnx.TensorProto.FLOAT}
