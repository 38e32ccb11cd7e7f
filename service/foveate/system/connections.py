"""Finds the TCP connections that a library holds in this process, and does not hand out."""

import os
import socket
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from pathlib import Path

Address = tuple[bytes, int]
"""A host and a port, whichever way the host was written."""

_BYTES_ACKED = struct.Struct("120xQ")  # its place in Linux's `struct tcp_info`


def address(host: str, port: int) -> Address:
    parsed = ip_address(host)
    if isinstance(parsed, IPv6Address) and parsed.ipv4_mapped:
        return parsed.ipv4_mapped.packed, port
    return parsed.packed, port


def accepted_on(port: int) -> Iterator[tuple[Address, socket.socket]]:
    """Yields each connection's peer, and a socket that closes when the next is yielded."""
    for descriptor in (int(link.name) for link in Path("/proc/self/fd").iterdir()):
        with suppress(OSError):  # it has just been closed, or has no peer
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                # A copy, since the library may close its own and reuse the number.
                with socket.socket(fileno=socket.dup(descriptor)) as copy:
                    if copy.proto == socket.IPPROTO_TCP and copy.getsockname()[1] == port:
                        yield address(*copy.getpeername()[:2]), copy


def bytes_received_by_peer(connection: socket.socket) -> int:
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_ACKED.size)
    return int(*_BYTES_ACKED.unpack(info))
