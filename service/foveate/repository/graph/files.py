"""Reading ONNX files, and opening them in ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from foveate.errors import ModelError, one_line
from foveate.system.cores import cpu_quota


def read(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:  # protobuf's, onnx's or the disk's
        raise ModelError(f"Can't read {path} as ONNX: {one_line(error)}") from None
    if not model.graph.node:
        raise ModelError(f"{path} holds no ONNX graph")
    return model


def open_session(model: onnx.ModelProto, steady_shape: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cpu_quota()
    options.log_severity_level = 4  # its errors reach us as exceptions
    # Spinning threads would take the cores that the front ends decode on.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # An arena would keep the memory of the largest picture for ever.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = steady_shape
    try:
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # its exceptions share no base class
        raise ModelError(f"ONNX Runtime refuses the graph: {one_line(error)}") from None


def run(
    session: onnxruntime.InferenceSession,
    tensor: np.ndarray,
    options: onnxruntime.RunOptions | None = None,
) -> list[np.ndarray]:
    try:
        outputs: list[np.ndarray] = session.run(
            None, {session.get_inputs()[0].name: tensor}, options
        )
    except Exception as error:  # its exceptions share no base class
        raise ModelError(f"ONNX Runtime failed: {one_line(error)}") from None
    return outputs
