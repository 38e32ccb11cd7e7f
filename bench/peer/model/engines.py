"""foveate's ResNet-50 engines, replayed as CUDA graphs, as foveate runs them.

This back end needs NumPy 1, which CuPy refuses, so CUDA is called through its plain bindings.
"""

from ctypes import c_void_p

import numpy as np
import tensorrt_rtx as trt
from cuda.bindings import runtime as cuda

_CLASSES = 1000
_INPUT_BYTES, _OUTPUT_BYTES = 3 * 224 * 224 * 2, _CLASSES * 4  # of one picture


def _checked(result):
    if result[0]:
        raise RuntimeError(f"CUDA failed: {result[0]!r}")
    return result[-1]


class Engines:
    def __init__(self, plans):
        by_size = {int(plan.stem.removeprefix("batch-")): plan for plan in plans}
        self._stream = _checked(cuda.cudaStreamCreateWithFlags(cuda.cudaStreamNonBlocking))
        self._input = _checked(cuda.cudaMalloc(max(by_size) * _INPUT_BYTES))
        self._output = _checked(cuda.cudaMalloc(max(by_size) * _OUTPUT_BYTES))
        self._logger = trt.Logger()
        self._runtime = trt.Runtime(self._logger)
        self._kept = []  # a graph points into its engine and context
        self._graphs = {size: self._capture(self._load(plan)) for size, plan in by_size.items()}

    def _load(self, plan):
        engine = self._runtime.deserialize_cuda_engine(plan.read_bytes())
        config = engine.create_runtime_config()
        kernels = config.create_runtime_cache()
        if (saved := plan.with_suffix(".kernels")).exists():
            kernels.deserialize(saved.read_bytes())
        config.set_runtime_cache(kernels)
        context = engine.create_execution_context(config)
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            is_input = engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
            context.set_tensor_address(name, self._input if is_input else self._output)
        self._kept.append((engine, config, kernels, context))
        return context

    def _capture(self, context):
        context.execute_async_v3(int(self._stream))  # a first run may allocate, which a graph can't
        _checked(cuda.cudaStreamSynchronize(self._stream))
        mode = cuda.cudaStreamCaptureMode.cudaStreamCaptureModeRelaxed
        _checked(cuda.cudaStreamBeginCapture(self._stream, mode))
        context.execute_async_v3(int(self._stream))
        graph = _checked(cuda.cudaStreamEndCapture(self._stream))
        return _checked(cuda.cudaGraphInstantiate(graph, 0))

    def run(self, batch):
        """The logits for a batch of DALI's."""
        stream, scores = self._stream, np.empty((len(batch), _CLASSES), np.float32)
        batch.copy_to_external(c_void_p(self._input), c_void_p(int(stream)), non_blocking=True)
        size = min(size for size in self._graphs if size >= len(batch))
        _checked(cuda.cudaGraphLaunch(self._graphs[size], stream))
        home = cuda.cudaMemcpyKind.cudaMemcpyDeviceToHost
        _checked(
            cuda.cudaMemcpyAsync(scores.ctypes.data, self._output, scores.nbytes, home, stream)
        )
        _checked(cuda.cudaStreamSynchronize(stream))
        return scores
