"""What surrounds every gRPC call: its id, the key check, limits, errors, metrics, trace and log."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc import StatusCode

from foveate.api.grpc import messages
from foveate.api.grpc.unsent import UnsentReplies
from foveate.errors import ClientLeft, EmptyBody, RequestError
from foveate.serving.admission import Call
from foveate.serving.request_log import RequestRecord
from foveate.serving.service import Service

Method = Callable[[Service, RequestRecord, Any], Awaitable[Any]]
"""Reads the request from gRPC's context, and returns the reply message."""

_CANCEL_SECONDS = 0.1
_STATUS_CODES = {
    401: StatusCode.UNAUTHENTICATED,
    403: StatusCode.PERMISSION_DENIED,
    404: StatusCode.NOT_FOUND,
    408: StatusCode.DEADLINE_EXCEEDED,
    413: StatusCode.RESOURCE_EXHAUSTED,
    499: StatusCode.CANCELLED,
    500: StatusCode.INTERNAL,
    503: StatusCode.UNAVAILABLE,
    504: StatusCode.DEADLINE_EXCEEDED,
}


def handler(service: Service, unsent: UnsentReplies, route: str, method: Method) -> Any:
    request_log = service.request_log

    async def handle(_: object, context: Any) -> Any:
        metadata = dict(context.invocation_metadata())
        record = request_log.begin(metadata.get("x-request-id", "").encode())
        if request_log.tracer:
            record.trace = request_log.tracer.begin(record.id, metadata)
        try:
            service.check_key(metadata.get("authorization", "").encode())
            reply = await method(service, record, context)
            context.set_trailing_metadata((("x-request-id", record.id),))
            data = reply.SerializeToString()
            unsent.hold(context, len(data))
            return data
        except asyncio.CancelledError:
            record.fail(
                ClientLeft("The call was cancelled, passed its deadline or was far too large.")
            )
            raise
        except Exception as error:
            refusal = record.fail(error)
            context.set_code(_status_code(refusal))
            context.set_details(str(refusal))
            trailers = (("x-request-id", record.id), ("x-error-code", refusal.code))
            context.set_trailing_metadata(trailers)
            return None
        finally:
            status = record.refusal.status if record.refusal else 200
            if record.trace:
                code = _status_code(record.refusal) if record.refusal else StatusCode.OK
                record.trace.span.set_attribute("rpc.status_code", code.name)
            request_log.end(record, "gRPC", route, status)

    # On the wire it is the same as a unary call, whose handler would start only after the upload.
    return grpc.stream_unary_rpc_method_handler(handle)


async def read(service: Service, call: Call, context: Any, kind: Any) -> Any:
    """Returns the request, as a message of the class `kind`."""
    data = await context.read()
    if not isinstance(data, bytes):
        await asyncio.sleep(_CANCEL_SECONDS)  # if gRPC itself ended the call, a cancel follows
        raise EmptyBody("The call holds no message.")
    call.uploaded = True
    return await messages.parse(kind, data, call.hold, service.settings.max_files)


def _status_code(refusal: RequestError) -> StatusCode:
    if refusal.code == "load_failed":
        return StatusCode.FAILED_PRECONDITION
    return _STATUS_CODES.get(refusal.status, StatusCode.INVALID_ARGUMENT)
