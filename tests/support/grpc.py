"""Triton's gRPC client, aimed at a test's server."""

import numpy as np
import pytest

grpc = pytest.importorskip("grpc")
pytest.importorskip("grpc_health")
triton = pytest.importorskip("tritonclient.grpc")
INFER = "/inference.GRPCInferenceService/ModelInfer"


def address(server):
    return server.wait_for_log(r"gRPC is on ([\w.:]+)")[1]


def connect(server):
    # Or else all channels to one address share a connection, and so a front end.
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_send_message_length", -1)]
    return triton.InferenceServerClient(address(server), channel_args=options)


def image(pictures):
    tensor = triton.InferInput("image", [len(pictures)], "BYTES")
    return [tensor.set_data_from_numpy(np.array(pictures, object))]


def refusal(call, *arguments, **options):
    """The status code's name, and the message."""
    with pytest.raises(triton.InferenceServerException) as caught:
        call(*arguments, **options)
    return caught.value.status().removeprefix("StatusCode."), caught.value.message()
