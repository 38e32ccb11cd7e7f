"""Keeps a library from changing how the process takes its signals."""

import ctypes
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_ACTION_BYTES = 256  # more than `struct sigaction` takes
_libc = ctypes.CDLL(None)


def _actions() -> dict[int, bytes]:
    """Gives the `struct sigaction` of each signal that NVRTC touches."""
    found = {}
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGXFSZ):
        _libc.sigaction(number, None, action := ctypes.create_string_buffer(_ACTION_BYTES))
        found[int(number)] = action.raw
    return found


@contextmanager
def restored() -> Iterator[None]:
    """Surrounds any compiling of kernels in a program that a person may interrupt.

    NVRTC puts the handlers back with SA_RESTART, after which Ctrl-C ends no wait for a lock.
    """
    before = _actions()
    try:
        yield
    finally:
        for number, action in before.items():
            _libc.sigaction(number, action, None)
