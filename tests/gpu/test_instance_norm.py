"""The kernel, called as TensorRT calls it: through the plugin's `enqueue`."""

import numpy as np
import onnx
import pytest
from onnx.reference.op_run import OpRun

from foveate.images.samples import psnr, sample
from foveate.repository.graph import editing, files
from foveate.repository.graph.instance_norm import PLUGIN, use_plugin
from foveate.repository.graph.normalize import normalize
from tests.support import models, norms
from tests.support.pictures import DATA, needs_data
from tests.support.recipes import new_plugin, usual_library

CASES = {
    "all ones": ((1, 3, 128, 128), 1, 0),
    "large mean": ((1, 32, 96, 128), 1000, 1),
    "variance of 3 million": ((1, 32, 128, 128), 0, 1732),
    "1x1 planes": ((2, 5, 1, 1), 3, 2),
    "odd": ((3, 7, 101, 67), -2, 3),
    "odd channels, even planes": ((2, 37, 16, 24), 0, 1),
    "more channels than threads": ((1, 2100, 3, 5), 0, 1),
    "many blocks a channel": ((1, 8, 512, 520), 5, 2),
}


def recreated(epsilon, slope):
    """A plugin that has been through serialization, as one in a loaded engine has."""
    from foveate.backends.cuda.engines import plugin
    from foveate.backends.cuda.engines.runtime import open_runtime

    runtime = open_runtime(usual_library().name)
    built = new_plugin(runtime, epsilon=epsilon, slope=slope).clone()
    fields, phase = built.get_fields_to_serialize(), runtime.trt.TensorRTPhase.RUNTIME
    return plugin.register(runtime).create_plugin("n", fields, phase).attach_to_context(None)


def enqueue(cupy, plugin, x, scale, bias, channels_last=False):
    trt = plugin.trt
    half, channels = x.dtype == np.float16, x.shape[1]
    desc = trt.DynamicPluginTensorDesc()
    desc.max = desc.desc.dims = trt.Dims(x.shape)
    desc.desc.type = trt.float16 if half else trt.float32
    desc.desc.format = trt.TensorFormat.LINEAR
    if channels_last:
        desc.desc.format = trt.TensorFormat.HWC8 if half else trt.TensorFormat.HWC
        padding = [(0, 0)] * 3 + [(0, -channels % 8 if half else 0)]
        x = np.pad(x.transpose(0, 2, 3, 1), padding, constant_values=np.nan)

    inputs = [cupy.asarray(np.ascontiguousarray(array, x.dtype)) for array in (x, scale, bias)]
    output = cupy.asarray(np.full(x.shape, np.nan, x.dtype))
    workspace = cupy.asarray(np.full(plugin.get_workspace_size([desc], [desc]), 255, np.uint8))
    stream = cupy.cuda.Stream()
    addresses = [array.data.ptr for array in inputs]
    plugin.enqueue(
        [desc.desc], [desc.desc], addresses, [output.data.ptr], workspace.data.ptr, stream.ptr
    )
    stream.synchronize()
    y = output.get()
    assert np.isfinite(y).all()
    return y[..., :channels].transpose(0, 3, 1, 2) if channels_last else y


@pytest.mark.parametrize("channels_last", [False, True], ids=["NCHW", "NHWC"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("case", CASES)
def test_against_float64(cupy, case, dtype, channels_last):
    shape, mean, deviation = CASES[case]
    random = np.random.default_rng(0)
    x = random.normal(mean, deviation, shape).astype(dtype)
    scale, bias = random.uniform(-2, 2, (2, shape[1])).astype(dtype)
    for slope in (1, 0, 0.25):
        got = enqueue(cupy, recreated(1e-5, slope), x, scale, bias, channels_last)
        expected = norms.instance_norm(x, scale, bias, slope)
        np.testing.assert_allclose(
            got, expected, rtol=1e-3 if dtype == np.float16 else 1e-5, atol=1e-3
        )


def test_a_3d_input(cupy):
    x, one, zero = (
        np.random.default_rng(0).normal(size=(2, 4, 33)).astype("f4"),
        np.ones(4),
        np.zeros(4),
    )
    got = enqueue(cupy, recreated(0.5, 1), x, one, zero)
    np.testing.assert_allclose(got, norms.instance_norm(x, one, zero, epsilon=0.5), atol=1e-5)


@needs_data
@pytest.mark.parametrize("channels_last", [False, True], ids=["NCHW", "NHWC"])
def test_the_whole_mosaic_net(cupy, channels_last):
    calls = []

    class FoveateInstanceNorm(OpRun):
        def _run(self, x, scale, bias, epsilon, slope, plugin_version):
            calls.append(slope)
            plugin = recreated(float(epsilon), float(slope))
            return (enqueue(cupy, plugin, np.float16(x), scale, bias, channels_last).astype("f4"),)

    assert FoveateInstanceNorm.__name__ == PLUGIN
    graph = normalize(onnx.load(DATA / "style/mosaic.onnx"), models.style_manifest())
    feed = {
        graph.graph.input[0].name: np.float32(sample(1).bgr[:96, :128].transpose(2, 0, 1)[None])
    }
    (expected,) = files.open_session(graph).run(None, feed)
    use_plugin(graph)
    editing.prune(graph.graph)
    (got,) = onnx.reference.ReferenceEvaluator(graph, new_ops=[FoveateInstanceNorm]).run(None, feed)
    assert len(calls) == 15
    assert psnr(got.clip(0, 255), expected.clip(0, 255)) > 40
