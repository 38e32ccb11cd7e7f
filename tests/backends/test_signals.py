import subprocess
import sys

import pytest

WAIT_AFTER_COMPILING = """
import os, signal, threading
import cupy
from cupy_backends.cuda.libs import nvrtc
from foveate.system import signals

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & ignores it
with signals.restored():
    nvrtc.compileProgram(nvrtc.createProgram("__global__ void f() {}", "f.cu", [], []), [])
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    threading.Event().wait()
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_ends_a_wait_after_a_kernel_has_been_compiled():
    pytest.importorskip("cupy")
    command = [sys.executable, "-c", WAIT_AFTER_COMPILING]
    assert subprocess.check_output(command, text=True, timeout=60) == "interrupted\n"
