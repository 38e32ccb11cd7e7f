"""Check each stage against the CPU, and name the cure for what fails."""

import argparse
import ctypes
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from foveate.backends import devices
from foveate.backends.base import INSTALL_GPU
from foveate.backends.cuda.packages import mixed_packages
from foveate.commands import flags
from foveate.errors import SetupError, Unavailable, one_line
from foveate.settings import Settings

Check = tuple[str, Callable[[], str], str]
"""A name, what gives its finding or raises, and the cure for an error that names none."""

_REINSTALL = "Install foveate again, in a new virtual environment."
_DRIVER = "Install NVIDIA's driver; give a container the `compute` capability."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_settings(parser, ["device", "runtime"])


def run(arguments: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="foveate-") as scratch:
        settings = Settings(**flags.given_settings(arguments), cache=Path(scratch))
        for name, check, cure in _checks(settings):
            try:
                print(f"ok    {name:<14}{check()}")
            except Unavailable as error:
                print(f"slow  {name:<14}{error}")
            except Exception as error:
                advice = "" if isinstance(error, SetupError) else f"\n{'':<20}{cure}"
                print(f"FAIL  {name:<14}{one_line(error)}{advice}")
                return 1  # each stage stands on those before it
    return 0


def _checks(settings: Settings) -> Iterator[Check]:
    from foveate.importing import test_model  # slow to import

    model = test_model.write(settings.cache / "test-model")

    def on_cpu() -> str:
        backend = devices.open_backend("cpu", settings)
        backend.load(model, lambda step: None)
        return backend.runtime

    yield "CPU", on_cpu, _REINSTALL
    if settings.device.startswith("cpu"):
        return
    if mixed_packages():
        yield "packages", _packages, _REINSTALL
    yield "driver", lambda: _driver(settings.device), _DRIVER
    if not devices.gpu_present():
        return
    devices.show_only(devices.resolve(settings.device)[0])
    yield "CuPy", _cupy, INSTALL_GPU

    from foveate.backends.cuda import decoding, diagnosis, probes

    yield "GPU", probes.describe_gpu, _DRIVER
    yield "runtimes", probes.describe_support, _DRIVER
    yield "preprocess", diagnosis.preprocess, INSTALL_GPU
    yield "InstanceNorm", diagnosis.instance_norm, INSTALL_GPU
    for kind in decoding.DECODERS:
        yield kind, partial(diagnosis.decoder, kind), INSTALL_GPU
    yield "TensorRT", lambda: diagnosis.engine(model, settings), INSTALL_GPU
    yield "plugin", lambda: diagnosis.plugin(model, settings), INSTALL_GPU


def _packages() -> str:
    raise SetupError(mixed_packages())


def _cupy() -> str:
    from foveate.backends.cuda import diagnosis

    return diagnosis.CUPY_VERSION


def _driver(device: str) -> str:
    if devices.resolve(device) == ["cpu"]:
        raise Unavailable(devices.NO_GPU)
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return f"for CUDA {version.value // 1000}.{version.value % 1000 // 10}"
