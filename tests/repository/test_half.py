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
