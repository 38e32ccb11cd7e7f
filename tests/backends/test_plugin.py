"""The plugin's build-time half, through TensorRT's real binding classes and with no GPU."""

import numpy as np
import pytest

from foveate.repository.graph import editing
from foveate.repository.graph.half import to_half
from foveate.repository.graph.instance_norm import PLUGIN, use_plugin
from foveate.repository.graph.normalize import normalize
from tests.support import models
from tests.support.recipes import new_plugin, rtx

plugin = pytest.importorskip("foveate.backends.cuda.engines.plugin", exc_type=ImportError)
runtime = rtx()
trt = runtime.trt


def described(kind, format, dims=(1, 8, 4, 4)):
    tensor = trt.DynamicPluginTensorDesc()
    tensor.desc.type, tensor.desc.format, tensor.desc.dims = kind, format, trt.Dims(dims)
    return tensor


def test_fields_survive_serialization():
    original = new_plugin(runtime, epsilon=0.25, slope=0.5)
    fields = original.get_fields_to_serialize()
    again = plugin.register(runtime).create_plugin("n", fields, trt.TensorRTPhase.RUNTIME)
    assert isinstance(again, trt.IPluginV3)
    assert (again.clone().epsilon, again.attach_to_context(None).slope) == (0.25, 0.5)


def test_the_output_has_the_inputs_type_and_layout():
    linear, packed = trt.TensorFormat.LINEAR, trt.TensorFormat.HWC8

    def supported(kind, first, last):
        weights = described(kind, linear, (8,))
        tensors = [described(kind, first), weights, weights, described(kind, last)]
        asked = new_plugin(
            runtime,
        ).supports_format_combination
        return all(asked(position, tensors, 3) for position in range(4))

    assert supported(trt.float16, packed, packed) and supported(trt.float32, linear, linear)
    assert not supported(trt.float16, packed, linear)
    assert not supported(trt.float32, packed, packed)
    assert not supported(trt.int8, linear, linear)


def test_the_graphs_node_takes_in_the_relu_and_has_the_creators_fields():
    graph = to_half(normalize(models.style_net(), models.style_manifest()), wide_statistics=False)
    use_plugin(graph)
    (node,) = (node for node in graph.graph.node if node.op_type in (PLUGIN, "Relu"))
    fields = editing.attributes_of(node)
    assert fields.pop("plugin_version") == b"1"
    assert fields == pytest.approx({"epsilon": 1e-5, "slope": 0})
    creator = plugin.register(runtime)
    assert {field.name for field in creator.field_names} == set(fields)
    assert editing.constant_value(graph.graph, node.input[1]).dtype == np.float16
