"""Starts children that read their configuration from standard input and die with their parent."""

import ctypes
import gc
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar

from pydantic import BaseModel

from foveate.system import libraries

Config = TypeVar("Config", bound=BaseModel)
_PR_SET_PDEATHSIG = 1
# As -m, but with no collections until `read_config`: they take a sixth of the imports' time.
_RUN = "import gc, runpy, sys; gc.disable(); runpy.run_module(sys.argv.pop(1), None, '__main__', 1)"


class _Line(BaseModel):
    fd: int


def spawn(module: str, config: BaseModel, fds: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """Starts `module` as a child, which is killed when the calling thread ends."""
    # Its own session keeps a terminal's Ctrl-C from it: the parent decides who stops when.
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", _RUN, module, str(os.getpid())],
        stdin=subprocess.PIPE,
        pass_fds=fds,
        start_new_session=True,
        # No child has large matrices, and NumPy and OpenCV would each spin a thread on every core.
        env={"OPENBLAS_NUM_THREADS": "1", **os.environ, **libraries.OPENCV_ENVIRONMENT},
    )
    assert child.stdin
    with suppress(BrokenPipeError), child.stdin:  # the caller learns of a death from its exit
        child.stdin.write(config.model_dump_json().encode())
    return child


def read_config(kind: type[Config]) -> Config:
    """Sets up a child that `spawn` started, and returns its configuration."""
    gc.freeze()
    gc.enable()
    libraries.configure()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # A reload is for the supervisor, but a service manager may signal every process.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if os.getppid() != int(sys.argv[1]):
        sys.exit(1)  # the parent died before prctl could notice
    return kind.model_validate_json(sys.stdin.buffer.read())


def spawn_connected(module: str) -> tuple[subprocess.Popen[bytes], Connection]:
    """Starts a child that calls `connect_to_parent`, and gives this end of their connection."""
    ours, theirs = socket.socketpair()
    with theirs:
        child = spawn(module, _Line(fd=theirs.fileno()), [theirs.fileno()])
    return child, Connection(ours.detach())


def connect_to_parent() -> Connection:
    return Connection(read_config(_Line).fd)


def describe_exit(code: int) -> str:
    if code < 0:
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with status {code}"
