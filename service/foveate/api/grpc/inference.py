"""The protocol's methods, in the messages that Triton's client package defines."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import grpc
from tritonclient.grpc import service_pb2 as triton

from foveate.api import options
from foveate.api.grpc import calls, health, messages
from foveate.api.grpc.unsent import UnsentReplies
from foveate.api.triton import inputs, protocol
from foveate.errors import MalformedBody
from foveate.serving.admission import Call
from foveate.serving.request_log import RequestRecord
from foveate.serving.service import Service
from foveate.settings import Settings

NAME = "inference.GRPCInferenceService"
# KServe's client leaves those of the REST form in.
_IGNORED = protocol.THEIRS | {"binary_data_output", "binary_data", "binary_data_size"}
_NO_OPTIONS = protocol.InferQuery()


async def _infer(service: Service, record: RequestRecord, context: Any) -> Any:
    with Call(service.admission, record) as call:
        request = await calls.read(service, call, context, triton.ModelInferRequest)
        query = options.merge(_NO_OPTIONS, _options(request))
        model = protocol.resolve(service, record, request.model_name, query.version)
        sent = await _inputs(request, call.size, service.settings)
        wanted = [*map(_wanted, request.outputs)] or [*map(protocol.Wanted, model.signature.rows)]
        outputs = await protocol.infer(service, call, model, sent, wanted, query)
    reply = triton.ModelInferResponse(
        model_name=model.name, model_version=model.version, id=request.id
    )
    for output in outputs:
        reply.outputs.add(name=output.name, datatype=output.datatype, shape=output.shape)
        reply.raw_output_contents.append(output.data)
    return reply


def _options(request: Any) -> options.Pairs:
    if request.model_version:
        yield "version", request.model_version
    for name, parameter in request.parameters.items():
        if name not in _IGNORED and (kind := parameter.WhichOneof("parameter_choice")):
            yield name, getattr(parameter, kind)


def _check_parameters(tensor: Any, *known: str) -> None:
    for name in tensor.parameters:
        if name not in _IGNORED:
            options.check_name(name, known)


async def _inputs(request: Any, size: int, settings: Settings) -> inputs.Inputs:
    tensors, raw = request.inputs, request.raw_input_contents
    image, boxes = inputs.find_tensors(tensors)
    count = inputs.count_pictures(tensors[image], settings.max_files)
    listed = [_listed(tensor) for tensor in tensors]
    if raw and (any(listed) or len(raw) != len(tensors)):
        raise MalformedBody("Send every input once: all in raw_input_contents, or all in contents.")
    await messages.give_way(size)
    if raw:  # protobuf gives out a copy
        files = inputs.split(tensors[image], raw[image])
    elif tensors[image].datatype == "UINT8":
        files = inputs.split(tensors[image], inputs.as_bytes(tensors[image].contents.uint_contents))
    else:
        files = tensors[image].contents.bytes_contents
    await messages.give_way(size)
    pictures = inputs.exactly(count, files)
    await messages.give_way(size)
    if boxes is None:
        return inputs.Inputs(pictures)
    edges = raw[boxes] if raw else list(listed[boxes])
    regions = inputs.read_boxes(tensors[boxes], edges, count, settings.max_views)
    return inputs.Inputs(pictures, regions)


def _listed(tensor: Any) -> Sequence[Any]:
    """Returns the values in a tensor's `contents`, which has a field for each type."""
    _check_parameters(tensor)
    fields = tensor.contents.ListFields()
    if len(fields) > 1:
        raise MalformedBody("Send every input once: its contents may fill only one field.")
    return fields[0][1] if fields else ()


def _wanted(output: Any) -> protocol.Wanted:
    _check_parameters(output, "classification")
    if (classes := output.parameters.get("classification")) is None:
        return protocol.Wanted(output.name)
    if not classes.HasField("int64_param") or classes.int64_param < 0:
        raise MalformedBody("classification must be an int64_param of 0 or more.")
    return protocol.Wanted(output.name, classes.int64_param)


async def _server_metadata(*_: object) -> Any:
    return triton.ServerMetadataResponse(**protocol.SERVER_METADATA)


async def _model_ready(service: Service, request: Any) -> Any:
    return triton.ModelReadyResponse(ready=health.is_ready(service, request.name, request.version))


async def _model_metadata(service: Service, request: Any) -> Any:
    metadata = protocol.model_metadata(service, request.name, request.version)
    return triton.ModelMetadataResponse(**metadata)


async def _model_config(service: Service, request: Any) -> Any:
    config = protocol.model_config(service, request.name, request.version)
    return triton.ModelConfigResponse(config=config)


async def _index(service: Service, request: Any) -> Any:
    return triton.RepositoryIndexResponse(models=service.control.index(request.ready))


async def _load(service: Service, request: Any) -> Any:
    await protocol.load(service, request.model_name, bool(request.parameters))
    return triton.RepositoryModelLoadResponse()


async def _unload(service: Service, request: Any) -> Any:
    await protocol.unload(service, request.model_name, request.parameters)
    return triton.RepositoryModelUnloadResponse()


def _small(name: str, answer: Callable[[Service, Any], Awaitable[Any]]) -> calls.Method:
    """Makes a method that takes no pictures. Only its upload counts against the deadline."""
    kind = getattr(triton, f"{name}Request")

    async def method(service: Service, record: RequestRecord, context: Any) -> Any:
        with Call(service.admission, record) as call:
            request = await calls.read(service, call, context, kind)
        return await answer(service, request)

    return method


_SMALL: dict[str, Callable[[Service, Any], Awaitable[Any]]] = {
    "ServerMetadata": _server_metadata,
    "ModelReady": _model_ready,
    "ModelMetadata": _model_metadata,
    "ModelConfig": _model_config,
    "RepositoryIndex": _index,
    "RepositoryModelLoad": _load,
    "RepositoryModelUnload": _unload,
}


def handlers(service: Service, unsent: UnsentReplies) -> dict[str, Any]:
    async def live(*_: object) -> Any:
        return triton.ServerLiveResponse(live=True).SerializeToString()

    async def ready(*_: object) -> Any:
        return triton.ServerReadyResponse(ready=health.is_ready(service)).SerializeToString()

    methods = {"ModelInfer": _infer} | {name: _small(name, each) for name, each in _SMALL.items()}
    return {
        # The two probes need no key and no room in a queue.
        "ServerLive": grpc.unary_unary_rpc_method_handler(live),
        "ServerReady": grpc.unary_unary_rpc_method_handler(ready),
        **{
            name: calls.handler(service, unsent, f"/{NAME}/{name}", each)
            for name, each in methods.items()
        },
    }
