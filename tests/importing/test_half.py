import numpy as np
from onnx import TensorProto

from foveate.repository.graph.half import to_half
from foveate.repository.graph.normalize import normalize
from tests.support import models


def test_only_the_first_convolution_of_a_style_stays_wide():
    graph = normalize(models.style_net(), models.style_manifest())
    half = to_half(graph, wide_first_convolution=True).graph
    kinds = {weights.name: weights.data_type for weights in half.initializer}
    assert (kinds["down"], kinds["up"]) == (TensorProto.FLOAT, TensorProto.FLOAT16)
    assert half.input[0].type.tensor_type.elem_type == TensorProto.FLOAT16


def test_a_tensor_that_two_wide_nodes_read_is_cast_once():
    twice = [
        models.node("LayerNormalization", ["logits", "ones"], [name]) for name in ("a", "b")
    ] + [models.node("Add", ["a", "b"], ["output"])]
    graph = models.quadrants(after=twice, constants={"ones": np.ones(13, "f4")})
    half = to_half(normalize(graph, models.classifier_manifest())).graph
    outputs = [name for node in half.node for name in node.output]
    assert len(outputs) == len(set(outputs))
