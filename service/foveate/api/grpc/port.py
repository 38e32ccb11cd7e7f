"""Settles the gRPC port before any front end starts."""

import socket
from importlib.util import find_spec

from foveate.errors import SetupError

_EXTRA = ("grpc", "grpc_health", "grpc_reflection", "tritonclient")


def reserve(host: str, port: int) -> socket.socket:
    """Holds the port while the socket is open. gRPC takes no socket, so each front end binds it."""
    if not all(map(find_spec, _EXTRA)):
        raise SetupError("--grpc-port needs an extra: pip install 'foveate[grpc]'")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    holder = socket.socket(family)
    try:
        # Without SO_REUSEPORT first, or we would quietly share another service's port.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        holder.bind((host, port))
    except OSError as error:
        holder.close()
        raise SetupError(
            f"Can't listen on {host}:{port}: {error.strerror}. See --host and --grpc-port."
        ) from None
    # From here on the front ends can bind it, and another foveate's first try can't.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)
    return holder


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
