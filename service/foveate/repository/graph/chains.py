"""Parts a convolution from one that it feeds directly, with a layer that changes no value.

TensorRT-RTX 1.4 takes half a minute to build a wide pair in FP16, such as the one that ends
EfficientNet-B0. Parted, that whole network builds in a second.
"""

from collections import Counter

import onnx
from onnx import helper

from foveate.repository.graph import editing

_FOLDED_INTO_A_CONVOLUTION = ("BatchNormalization", "Identity")


def part_convolutions(model: onnx.ModelProto) -> None:
    graph, nodes = model.graph, []
    readers = Counter(name for node in graph.node for name in node.input)
    convolved: set[str] = set()  # the convolutions' results that only one node reads
    for node in graph.node:
        follows = not convolved.isdisjoint(node.input[:1])
        if node.op_type == "Conv" and follows:
            parted = f"{node.input[0]}/parted"
            # An Identity or a product with 1 would be optimized away.
            nodes.append(helper.make_node("LeakyRelu", node.input[:1], [parted], alpha=1.0))
            node.input[0] = parted
        if node.op_type == "Conv" or (follows and node.op_type in _FOLDED_INTO_A_CONVOLUTION):
            convolved.update(name for name in node.output if readers[name] == 1)
        nodes.append(node)
    editing.replace(graph.node, nodes)
