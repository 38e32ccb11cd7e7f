"""gRPC's standard reflection service, from which `grpcurl` learns the methods."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

import grpc
from grpc_reflection.v1alpha import reflection
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest

from foveate.api.grpc.messages import parse_probe

NAME: str = reflection.SERVICE_NAME


def handlers(services: Sequence[str]) -> dict[str, Any]:
    """Replaces the library's handler, which would parse any size of message but no gzip."""
    servicer = reflection.aio.ReflectionServicer([*services, NAME])

    async def describe(stream: AsyncIterator[bytes], context: Any) -> AsyncIterator[bytes]:
        requests = (
            await parse_probe(ServerReflectionRequest, data, context) async for data in stream
        )
        async for reply in servicer.ServerReflectionInfo(requests, context):
            yield reply.SerializeToString()

    return {"ServerReflectionInfo": grpc.stream_stream_rpc_method_handler(describe)}
