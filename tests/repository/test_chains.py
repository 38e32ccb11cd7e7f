import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from foveate.repository.graph import files
from foveate.repository.graph.chains import part_convolutions

RANDOM = np.random.default_rng(0)
OPERANDS = {"Conv": ["weights"], "BatchNormalization": ["values"] * 4, "Add": ["1"]}


def chain_of(ops):
    """Each node reads the one before it, and an Add also reads the first one's result."""
    nodes = [
        helper.make_node(op, [str(at), *OPERANDS.get(op, [])], [str(at + 1)])
        for at, op in enumerate(ops)
    ]
    constants = {"weights": RANDOM.normal(size=(3, 3, 1, 1)), "values": RANDOM.random(3)}
    ends = [
        [helper.make_tensor_value_info(str(at), TensorProto.FLOAT, [1, 3, 4, 4])]
        for at in (0, len(ops))
    ]
    tensors = [numpy_helper.from_array(v.astype("f4"), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "chain", *ends, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.mark.parametrize(
    "after",
    [
        "Conv LeakyRelu Conv LeakyRelu Conv",
        "Conv BatchNormalization Identity LeakyRelu Conv",
        "Conv Relu Conv",
        "Relu BatchNormalization Conv",
        "Conv Conv Add",
    ],
)
def test_only_a_direct_pair_is_parted_and_no_value_changes(after):
    model = chain_of([op for op in after.split() if op != "LeakyRelu"])
    image = RANDOM.normal(size=(1, 3, 4, 4)).astype("f4")
    expected = files.run(files.open_session(model), image)
    part_convolutions(model)
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node] == after.split()
    np.testing.assert_allclose(files.run(files.open_session(model), image), expected, atol=1e-5)
