"""Takes a TCP port that a service's processes will share."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from foveate.errors import SetupError


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextmanager
def taking(host: str, port: int, flags: str) -> Iterator[tuple[socket.AddressFamily, int]]:
    """Gives the family and the number to bind. A failure names the `flags` that chose them."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # Without SO_REUSEPORT first, or we would quietly share another service's port.
        with socket.create_server((host, port), family=family) as probe:
            port = probe.getsockname()[1]
        yield family, port
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SetupError(f"Can't listen on {host}:{port}: {cause}. See {flags}.") from None
