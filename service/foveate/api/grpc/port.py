"""Chooses the gRPC port before any front end starts."""

import socket
from importlib.util import find_spec

from foveate.errors import SetupError
from foveate.system import ports

_EXTRA = ("grpc", "grpc_health", "grpc_reflection", "tritonclient")


def reserve(host: str, port: int) -> socket.socket:
    """Holds the port while the socket is open. gRPC takes no socket, so each front end binds it."""
    if not all(map(find_spec, _EXTRA)):
        raise SetupError("--grpc-port needs `pip install '.[grpc]'` in the foveate checkout")
    with ports.taking(host, port, "--grpc-port") as (family, port), socket.socket(family) as holder:
        # It does not listen, so it gets no connections, but it makes another foveate's probe fail.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)
        # SO_REUSEADDR gets past a server's closed connections, but would let that probe by.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        holder.bind((host, port))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
        return holder.dup()
