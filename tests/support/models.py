"""Small generated models."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from foveate.repository.labels import write_labels
from foveate.repository.manifest import Manifest

SIDE = 32
LABELS = [f"{c} {corner}" for c in "rgb" for corner in ("nw", "ne", "sw", "se")] + ["zero"]
_GAIN = 4
node = helper.make_node


def graph(nodes, inputs, outputs, constants=None, opset=17):
    def value(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    body = helper.make_graph(
        nodes,
        "test",
        [value(*item) for item in inputs.items()],
        [value(*item) for item in outputs.items()],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def quadrants(batch="N", before=(), shape=None, after=(), constants=None):
    """A classifier whose scores tell the mean colour of each quarter of its input.

    `before` leads from "input" to "x", and `after` from "logits" to "output".
    """
    half = [SIDE // 2] * 2
    nodes = [
        *(before or [node("Identity", ["input"], ["x"])]),
        node("AveragePool", ["x"], ["means"], kernel_shape=half, strides=half),
        node("Reshape", ["means", "rows"], ["flat"]),
        node("MatMul", ["flat", "spread"], ["logits"]),
        *(after or [node("Identity", ["logits"], ["output"])]),
    ]
    known = {
        "rows": np.array([-1 if batch == "N" else batch, 12]),
        "spread": np.eye(12, 13, dtype=np.float32) * _GAIN,
    }
    inputs = {"input": shape or [batch, 3, SIDE, SIDE]}
    return graph(nodes, inputs, {"output": [batch, 13]}, known | (constants or {}))


def colours(scores):
    """What `quadrants` saw, as rows of RGB from north-west to south-east."""
    logits = np.log(np.asarray(scores[:12]) / scores[12])
    return (logits * 255 / _GAIN).reshape(3, 4).T


def colours_of(predictions):
    return colours([p["score"] for p in sorted(predictions, key=lambda p: p["index"])])


def seen(server, data, **query):
    reply = server.classify(data, top_k=13, **query)
    assert reply.status_code == 200, reply.text
    return colours_of(reply.json()["predictions"])


def style_net():
    """As old exporters wrote them: opset 9, a fixed size, and scales computed from shapes."""
    random = np.random.default_rng(0)

    def weights(*shape):
        return (random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    nodes = [
        node("Pad", ["a"], ["b"], mode="reflect", pads=[0, 0, 1, 1] * 2),
        node("Conv", ["b", "down"], ["c"], strides=[4, 4]),
        node("InstanceNormalization", ["c", "scale", "bias"], ["d"]),
        node("Relu", ["d"], ["e"]),
        node("Shape", ["e"], ["shape"]),
        node("Cast", ["shape"], ["sides"], to=TensorProto.FLOAT),
        node("Mul", ["sides", "growth"], ["grown"]),
        node("Div", ["grown", "sides"], ["scales"]),
        node("Upsample", ["e", "scales"], ["f"], mode="nearest"),
        node("Conv", ["f", "up"], ["g"]),
        node("Add", ["g", "a"], ["h"]),
    ]
    constants = {
        "down": weights(8, 3, 3, 3),
        "scale": weights(8) + 2,
        "bias": weights(8),
        "growth": np.array([1, 1, 4, 4], np.float32),
        "up": weights(3, 8, 1, 1) * 8,
    }
    return graph(nodes, {"a": [1, 3, 224, 224]}, {"h": [1, 3, 224, 224]}, constants, opset=9)


def classifier_manifest(**more):
    return Manifest(format=1, task="classify", input={"size": (SIDE, SIDE)}, **more)


def style_manifest(**more):
    return Manifest(format=1, task="stylize", input={"white": 255}, **more)


def store(folder, model, manifest, labels=LABELS):
    """Writes a model folder as a user would by hand: the graph is not normalized."""
    folder.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    manifest.write(folder / "model.toml")
    if manifest.task == "classify":
        write_labels(folder / "labels.txt", labels)
    return folder
