"""One front end's gRPC server."""

import logging

import grpc

from foveate.api.grpc import health, inference, reflection
from foveate.api.grpc.unsent import UnsentReplies
from foveate.serving.service import Service
from foveate.settings import MIB
from foveate.system import ports

_MAX_METADATA_BYTES = 64 * 1024


def _is_news(record: logging.LogRecord) -> bool:
    """gRPC logs a traceback when a client cancels just as its answer is sent."""
    return not record.getMessage().startswith("ExecuteBatchError")


class GrpcServer:
    """Shares its port with the other front ends, and the kernel spreads connections over them."""

    def __init__(self, service: Service) -> None:
        self._settings = settings = service.settings
        assert settings.grpc_port is not None
        self._address = ports.address(settings.host, settings.grpc_port)
        unsent = UnsentReplies(service.admission, settings.grpc_port)
        self._health = health.Health(service, inference.NAME)
        logging.getLogger("grpc._cython.cygrpc").addFilter(_is_news)
        options = {
            "grpc.so_reuseport": 1,
            # With room above our limit, since gRPC's own refusal names no setting.
            "grpc.max_receive_message_length": min(settings.max_body_bytes + MIB, 2**31 - 1),
            "grpc.per_message_decompression": 0,  # it would inflate in one go, on our loop
            "grpc.max_metadata_size": _MAX_METADATA_BYTES,
            "grpc.absolute_max_metadata_size": _MAX_METADATA_BYTES,
        }
        services = {
            inference.NAME: inference.handlers(service, unsent),
            health.NAME: self._health.handlers(),
        }
        services[reflection.NAME] = reflection.handlers(list(services))
        self._server = grpc.aio.server(
            handlers=[grpc.method_handlers_generic_handler(*each) for each in services.items()],
            options=list(options.items()),
        )

    async def start(self) -> None:
        settings = self._settings
        if settings.tls_cert and settings.tls_key:
            pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
            self._server.add_secure_port(self._address, grpc.ssl_server_credentials([pair]))
        else:
            self._server.add_insecure_port(self._address)
        await self._server.start()

    async def drain(self) -> None:
        """Takes no more calls, and finishes those that it has."""
        self._health.draining = True
        await self._server.stop(self._settings.request_timeout)
