"""A head in a graph: it gives what was fitted, in FP16 too, and it builds as an engine."""

import numpy as np
import onnx
import pytest

from foveate.repository.graph import files
from foveate.repository.graph.half import to_half
from foveate.teaching.fitting import Examples, fit
from foveate.teaching.graph import append_head
from tests.support import models
from tests.support.teaching import Clusters


def taught(counts, keep, opset=17):
    """The base's vector is its input, so large that its squares would overflow FP16."""
    clusters = Clusters(3)
    vectors, truth = clusters.draw(counts)
    head = fit(Examples(vectors, truth, 2), keep).head
    nodes = [models.node("GlobalAveragePool", ["x"], ["y"]), models.node("Flatten", ["y"], ["z"])]
    graph = models.graph(nodes, {"x": ["N", 64, 1, 1]}, {"z": ["N", None]}, opset=opset)
    append_head(graph, head)
    new = np.vstack([clusters.draw(100)[0], Clusters(9, seed=1).draw(1)[0], np.zeros(64)])
    return graph, head, (new * 500).astype(np.float16)


def run(graph, vectors):
    return files.run(files.open_session(graph), vectors[:, :, None, None])[0]


@pytest.mark.parametrize("opset", [13, 17, 18, 21])
@pytest.mark.parametrize(("counter_examples", "keep"), [(0, None), (0, 0.95), (10, 0.95)])
def test_the_graph_gives_the_fitted_logits(opset, counter_examples, keep):
    graph, head, vectors = taught([20, 20, counter_examples], keep, opset)
    expected = head.logits(vectors.astype(float))
    np.testing.assert_allclose(run(graph, vectors.astype(np.float32)), expected, atol=1e-3)


@pytest.mark.parametrize("counter_examples", [0, 10])
def test_the_head_stays_in_fp32(counter_examples):
    graph, head, vectors = taught([20, 20, counter_examples], 0.95)
    half = to_half(graph)
    np.testing.assert_allclose(run(half, vectors), head.logits(vectors.astype(float)), atol=1e-3)
    # ONNX Runtime computes much of FP16 in FP32, which a GPU does not.
    typed = onnx.shape_inference.infer_shapes(half, check_type=True, strict_mode=True).graph
    kinds = {value.name: value.type.tensor_type.elem_type for value in typed.value_info}
    kinds |= {weights.name: weights.data_type for weights in typed.initializer}
    assert {kind for name, kind in kinds.items() if "taught" in name} == {onnx.TensorProto.FLOAT}
