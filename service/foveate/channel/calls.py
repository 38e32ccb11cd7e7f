"""Calls from any of a service's processes to an object that its supervisor keeps."""

import io
import logging
import os
import pickle
import socket
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_MESSAGE_BYTES = 1 << 16
_MAX_FILES = 253  # the kernel's limit for one message
_PATIENCE_SECONDS = 5

log = logging.getLogger(__name__)


class MemoryFile:
    """Bytes that cross in a call without a copy. They last while any process holds them."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.path = Path(f"/proc/self/fd/{fd}")
        weakref.finalize(self, os.close, fd)

    @classmethod
    def holding(cls, data: bytes) -> "MemoryFile":
        file = cls(os.memfd_create("foveate-snapshot"))
        file.path.write_bytes(data)
        return file


@contextmanager
def answering(target: object) -> Iterator[int]:
    """Gives a descriptor for `call`. One thread runs all the calls, so `target` needs no lock."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        ours.settimeout(None)
        thread = threading.Thread(target=_answer_all, args=[ours, target], daemon=True)
        thread.start()
        try:
            yield theirs.fileno()
        finally:
            theirs.shutdown(socket.SHUT_WR)
            thread.join()


def call(fd: int, method: Callable[..., object], *arguments: object) -> Any:
    """All callers share `fd`, so each call brings a socket of its own for the reply."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, socket.socket(fileno=os.dup(fd)) as line:
            data, fds = _pack((method, arguments))
            socket.send_fds(line, [data], [theirs.fileno(), *fds])
        data, fds, _, _ = socket.recv_fds(ours, _MESSAGE_BYTES, _MAX_FILES)
        with ours.makefile("rb") as rest:
            return _unpack(data + rest.read(), fds)


def _answer_all(line: socket.socket, target: object) -> None:
    while True:
        data, fds, _, _ = socket.recv_fds(line, _MESSAGE_BYTES, _MAX_FILES)
        if not data:
            return
        try:
            _answer(target, data, fds)
        except Exception:  # its caller gets no reply, and the others go on
            log.exception("A call to the supervisor failed")


def _answer(target: object, data: bytes, fds: Sequence[int]) -> None:
    with socket.socket(fileno=fds[0]) as caller:
        method, arguments = _unpack(data, fds[1:])
        data, fds = _pack(method(target, *arguments))
        caller.settimeout(_PATIENCE_SECONDS)
        with suppress(ConnectionError):  # it has died
            caller.sendall(data[socket.send_fds(caller, [data], fds) :])
            caller.shutdown(socket.SHUT_WR)


class _Packer(pickle.Pickler):
    fds: list[int]

    def persistent_id(self, item: object) -> int | None:
        if not isinstance(item, MemoryFile):
            return None
        self.fds.append(item.fd)
        return len(self.fds) - 1


class _Unpacker(pickle.Unpickler):
    files: list[MemoryFile]

    def persistent_load(self, index: int) -> MemoryFile:
        return self.files[index]


def _pack(value: object) -> tuple[bytes, list[int]]:
    packer = _Packer(data := io.BytesIO())
    packer.fds = []
    packer.dump(value)
    return data.getvalue(), packer.fds


def _unpack(data: bytes, fds: Sequence[int]) -> Any:
    """Only the service's own processes hold these sockets, so a pickle can be trusted."""
    unpacker = _Unpacker(io.BytesIO(data))
    unpacker.files = [MemoryFile(fd) for fd in fds]
    return unpacker.load()
