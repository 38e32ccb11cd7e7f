import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from foveate.repository.graph.stem import fold_stride

RANDOM = np.random.default_rng(0)


def convolution(window=(7, 7), source="image", **attributes):
    weights = RANDOM.normal(size=(6, 3 // attributes.get("group", 1), *window))
    constants = {"weights": weights, "bias": RANDOM.normal(size=6)}
    nodes = [
        helper.make_node("Neg", ["image"], ["negative"]),
        helper.make_node("Conv", [source, *constants], ["out"], **{"strides": [2, 2]} | attributes),
    ]
    graph = helper.make_graph(
        nodes,
        "stem",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["N", 3, "H", "W"])],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, ["N", 6, "Y", "X"])],
        [numpy_helper.from_array(values.astype("f4"), name) for name, values in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def run(model, image):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"image": image})[0]


@given(st.tuples(*[st.integers(1, 7)] * 2), st.lists(st.integers(0, 3), min_size=4, max_size=4))
def test_any_window_and_padding_gives_the_same_result(window, pads):
    model = convolution(window, pads=pads, kernel_shape=window)
    image = RANDOM.normal(size=(2, 3, 10, 16)).astype("f4")
    expected = run(model, image)
    fold_stride(model, (16, 10))
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node] == ["SpaceToDepth", "Pad", "Conv"]
    np.testing.assert_allclose(run(model, image), expected, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    ("size", "changes"),
    [
        ((299, 299), {}),
        ((224, 225), {}),
        ((224, 224), {"strides": [1, 1]}),
        ((224, 224), {"dilations": [2, 2]}),
        ((224, 224), {"group": 3}),
        ((224, 224), {"auto_pad": "SAME_UPPER"}),
        ((224, 224), {"source": "negative"}),
    ],
)
def test_other_convolutions_are_left_alone(size, changes):
    model = convolution(**changes)
    before = model.SerializeToString()
    fold_stride(model, size)
    assert model.SerializeToString() == before
