"""Builds the decoders' kernels with no GPU: for the CPU with sanitizers, and for a T4."""

import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from foveate.backends.cuda.decoders.programs import OPTIONS

_HOST = Path(__file__).with_name("host")
_FLAGS = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-rdynamic"]
_FLAGS += ["-fno-ivopts"]  # without this, GCC 12 can take a function for pure, and drop its calls


def compile_for_host(program, main, folder):
    """Returns a function that runs the program on some bytes, and gives its output as a file."""
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    executable = folder / "decoder"
    parts = [(_HOST / name).read_text() for name in ("threads.h", "device.h")]
    parts += [program.source(threads=False), f'#line 1 "{main.name}"', main.read_text()]
    command = ["g++", *OPTIONS, *_FLAGS, "-xc++", "-", "-o", executable, "-ldl"]
    subprocess.run(command, input="\n".join(parts).encode(), check=True)

    def run(request):
        environment = {"ASAN_OPTIONS": "detect_leaks=0"}
        return io.BytesIO(subprocess.check_output(executable, input=request, env=environment))

    return run


class HostDecoder:
    """Runs a `Program` on the CPU, where a stray read or write ends the test."""

    def __init__(self, program, folder):
        self._run = compile_for_host(program, _HOST / "jobs.cpp", folder)
        launches = " ".join(f"{each.kernel} {each.blocks}" for each in program.launches)
        self._launches = f"{launches} end\n".encode()

    def __call__(self, claims):
        """Gives each claim's BGR pixels, or None if it is None or the kernels decline it."""
        made = [claim for claim in claims if claim]
        request = [f"{len(made)}\n".encode()]
        for claim in made:
            payload = b"".join(claim.payload)
            sizes = f"{len(payload)} {claim.width} {claim.height} {claim.scratch_bytes}\n"
            request += [sizes.encode(), payload]
        reply = self._run(b"".join([*request, self._launches]))
        return [_pixels(reply, claim) if claim and ord(reply.read(1)) else None for claim in claims]


def _pixels(reply, claim):
    shape = claim.height, claim.width, 3
    return np.frombuffer(reply.read(np.prod(shape)), np.uint8).reshape(shape)


def assert_compiles_for_a_t4(program):
    """The compiler also refuses a kernel that needs more shared memory than a T4 gives it."""
    pytest.importorskip("cuda.pathfinder").load_nvidia_dynamic_lib("nvrtc")
    nvrtc = pytest.importorskip("cupy").cuda.nvrtc
    compiled = nvrtc.createProgram(program.source(), "decoder.cu", [], [])
    try:
        nvrtc.compileProgram(compiled, [*OPTIONS, "-arch=sm_75"])
    finally:
        print(log := nvrtc.getProgramLog(compiled))
    assert "warning" not in log
    assert all(f".text.{name}\0".encode() in nvrtc.getCUBIN(compiled) for name in program.kernels)
