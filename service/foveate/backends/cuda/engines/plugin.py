"""Our InstanceNorm kernel as a TensorRT IPluginV3.

Its inputs are the tensor, the scales and the biases, as in ONNX, so TensorRT owns all its memory.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, Self

import cupy
import numpy as np

from foveate.backends.cuda.engines.runtime import Runtime
from foveate.backends.cuda.instance_norm import Layout, instance_norm, workspace_bytes
from foveate.repository.graph.instance_norm import PLUGIN

_SCALE, _BIAS = 1, 2


class _Fields:
    """A PluginFieldCollection only points at its fields and their data. This keeps them alive."""

    def __init__(self, trt: Any, **values: float) -> None:
        self._arrays = {name: np.array([value], np.float32) for name, value in values.items()}
        self.collection = trt.PluginFieldCollection(
            [trt.PluginField(n, a, trt.PluginFieldType.FLOAT32) for n, a in self._arrays.items()]
        )


class _ForeignStream:
    """TensorRT's stream, in the form of the CUDA stream protocol."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


class InstanceNormPlugin:
    """Has the methods that TensorRT calls. `register` adds the chosen library's base classes."""

    trt: Any

    def __init__(self, epsilon: float = 1e-5, slope: float = 1) -> None:
        for base in type(self).__bases__[1:]:
            base.__init__(self)  # type: ignore[misc]
        self.plugin_name, self.plugin_version, self.plugin_namespace = PLUGIN, "1", ""
        self.num_outputs = 1
        self.timing_cache_id = ""  # its speed depends on shapes alone, so layers share timings
        self.epsilon, self.slope = epsilon, slope
        self._fields = _Fields(self.trt, epsilon=epsilon, slope=slope)

    def get_capability_interface(self, type: Any) -> Self:
        return self

    def clone(self) -> Self:
        return type(self)(self.epsilon, self.slope)

    def attach_to_context(self, context: Any) -> Self:
        return self.clone()

    def get_fields_to_serialize(self) -> Any:
        return self._fields.collection

    def get_output_data_types(self, input_types: Sequence[Any]) -> list[Any]:
        return [input_types[0]]

    def get_output_shapes(
        self, inputs: Sequence[Any], shape_inputs: Sequence[Any], exprBuilder: Any
    ) -> list[Any]:
        return [self.trt.DimsExprs(inputs[0])]

    def supports_format_combination(self, pos: int, in_out: Sequence[Any], num_inputs: int) -> bool:
        trt, first, this = self.trt, in_out[0].desc, in_out[pos].desc
        channels_last = {trt.float16: trt.TensorFormat.HWC8, trt.float32: trt.TensorFormat.HWC}
        if this.type != first.type or this.type not in channels_last:
            return False
        if pos == num_inputs:
            return bool(this.format == first.format)
        if pos == 0 and len(this.dims) == 4 and this.format == channels_last[this.type]:
            return True
        return bool(this.format == trt.TensorFormat.LINEAR)

    def get_workspace_size(self, input_desc: Sequence[Any], output_desc: Sequence[Any]) -> int:
        return workspace_bytes(input_desc[0].max[0], input_desc[0].max[1])

    # TensorRT requires these three, but `enqueue` is told all that it needs.

    def configure_plugin(self, inp: Sequence[Any], out: Sequence[Any]) -> None:
        pass

    def on_shape_change(self, inp: Sequence[Any], out: Sequence[Any]) -> None:
        pass

    def set_tactic(self, tactic: int) -> None:
        pass

    def enqueue(
        self,
        input_desc: Sequence[Any],
        output_desc: Sequence[Any],
        inputs: Sequence[int],
        outputs: Sequence[int],
        workspace: int,
        stream: int,
    ) -> None:
        trt, tensor = self.trt, input_desc[0]
        batch, channels, *sides = tuple(tensor.dims)
        pixel_stride = {
            trt.TensorFormat.LINEAR: None,
            trt.TensorFormat.HWC: channels,
            trt.TensorFormat.HWC8: channels + -channels % 8,
        }[tensor.format]
        half = tensor.type == trt.float16
        instance_norm(
            Layout(batch, channels, math.prod(sides), "fp16" if half else "fp32", pixel_stride),
            (inputs[0], inputs[_SCALE], inputs[_BIAS]),
            outputs[0],
            workspace,
            self.epsilon,
            self.slope,
            cupy.cuda.Stream.from_external(_ForeignStream(stream)),
        )


@functools.cache  # the registry does not keep the creator alive
def register(runtime: Runtime) -> Any:
    """Makes the plugin known to this library, and returns its creator."""
    trt = runtime.trt
    bases = (trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime)
    plugin = type(PLUGIN, (InstanceNormPlugin, *bases), {"trt": trt})

    def create_plugin(_: object, name: str, fc: Any, phase: Any) -> Any:
        return plugin(**{str(field.name): float(field.data[0]) for field in fc})

    creator = runtime.implement("IPluginCreatorV3One", create_plugin=create_plugin)
    creator.name, creator.plugin_version, creator.plugin_namespace = PLUGIN, "1", ""
    creator.fields = _Fields(trt, epsilon=0, slope=0)
    creator.field_names = creator.fields.collection
    trt.get_plugin_registry().register_creator(creator, "")
    return creator
