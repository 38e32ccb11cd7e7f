"""One deserialized TensorRT engine, with one input and one output."""

from pathlib import Path
from typing import Any

from foveate.backends.cuda.engines.runtime import Compiler, Runtime
from foveate.backends.cuda.memory import Buffer
from foveate.errors import ModelError


class Engine:
    def __init__(self, runtime: Runtime, plan: Path) -> None:
        trt, self._runtime = runtime.trt, runtime
        self._reader = trt.Runtime(runtime.logger)  # it must outlive the engine
        self._engine = self._ensure(self._reader.deserialize_cuda_engine(plan.read_bytes()), "load")
        self._compiler = Compiler(runtime, self._engine, plan.with_suffix(".kernels"))
        self._context = self._ensure(self._compiler.create_context(), "start")
        names = map(self._engine.get_tensor_name, range(self._engine.num_io_tensors))
        by_mode = {self._engine.get_tensor_mode(name): name for name in names}
        self._input, self._output = (
            by_mode[trt.TensorIOMode.INPUT],
            by_mode[trt.TensorIOMode.OUTPUT],
        )

    def __del__(self) -> None:
        self._context = None  # it must end before the compiler's kernels do

    @property
    def output_shape(self) -> tuple[int, ...]:
        return tuple(self._context.get_tensor_shape(self._output))

    def reshape(self, shape: tuple[int, ...]) -> int:
        """Returns the bytes of scratch memory that this input shape needs."""
        self._ensure(self._context.set_input_shape(self._input, shape), "reshape")
        return int(self._context.update_device_memory_size_for_shapes())

    def enqueue(self, input: int, output: int, scratch: Buffer, stream: Any) -> None:
        self._context.set_device_memory(scratch.address, scratch.size)
        self._context.set_tensor_address(self._input, input)
        self._context.set_tensor_address(self._output, output)
        self._ensure(self._context.execute_async_v3(stream.ptr), "run")

    def save_kernels(self) -> None:
        self._compiler.save()

    def _ensure(self, result: Any, action: str) -> Any:
        if result is None or result is False:
            cause = self._runtime.explain_failure()
            raise ModelError(f"TensorRT can't {action} the engine: {cause}")
        return result
