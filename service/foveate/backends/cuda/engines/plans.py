"""From an ONNX graph to a serialized TensorRT engine."""

import time
from typing import NamedTuple

import onnx

from foveate.backends.base import Progress
from foveate.backends.cuda.engines.runtime import Runtime
from foveate.backends.cuda.engines.timings import TimingCache
from foveate.errors import ModelError
from foveate.repository.graph import editing

Shape = tuple[int, int, int, int]
_SECONDS_BETWEEN_REPORTS = 10


class Profile(NamedTuple):
    """The input shapes that an engine takes, and the one that it is tuned for."""

    smallest: Shape
    usual: Shape
    largest: Shape


class Target(NamedTuple):
    """The GPU that an engine is built for."""

    compute_capability: int
    workspace: int
    """The most bytes that one layer may use, in the build and afterwards."""
    timings: TimingCache | None = None


class _Monitor:
    """Reports a long build's progress now and then. TensorRT calls these methods."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._steps: dict[str, int] = {}
        self._reported = time.monotonic()

    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        self._steps[phase_name] = num_steps

    def step_complete(self, phase_name: str, step: int) -> bool:
        if time.monotonic() - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            self._progress(f"{phase_name}, step {step + 1} of {self._steps[phase_name]}")
        return True

    def phase_finish(self, phase_name: str) -> None:
        pass


def build_plan(
    runtime: Runtime, model: onnx.ModelProto, profile: Profile, target: Target, progress: Progress
) -> bytes:
    """Sets `model`'s input shape: a side that is static builds to faster kernels."""
    sides = zip(profile.smallest, profile.largest, "NCHW", strict=True)
    shape = [low if low == high else name for low, high, name in sides]
    editing.set_shape(model.graph.input[0], shape)

    trt, monitor = runtime.trt, _Monitor(progress)
    builder = trt.Builder(runtime.logger)
    network = builder.create_network(runtime.network_flags)
    parser = trt.OnnxParser(network, runtime.logger)
    parser.set_flag(trt.OnnxParserFlag.NATIVE_INSTANCENORM)  # NVIDIA's plugin needs cuDNN 8
    if not parser.parse(model.SerializeToString()):
        causes = (parser.get_error(index).desc() for index in range(parser.num_errors))
        raise ModelError(f"TensorRT refuses the graph: {'; '.join(causes)}")

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, target.workspace)
    runtime.aim(config, target.compute_capability)
    if target.timings:
        target.timings.attach(config)
    config.progress_monitor = runtime.implement(
        "IProgressMonitor",
        phase_start=monitor.phase_start,
        step_complete=monitor.step_complete,
        phase_finish=monitor.phase_finish,
    )
    if profile.smallest != profile.largest:
        shapes = builder.create_optimization_profile()
        shapes.set_shape(network.get_input(0).name, *profile)
        config.add_optimization_profile(shapes)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise ModelError(f"TensorRT can't build the engine: {runtime.explain_failure()}")
    return bytes(plan)
