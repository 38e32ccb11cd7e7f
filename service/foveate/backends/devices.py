"""From the `device` setting to back ends."""

import ctypes.util
import os
from pathlib import Path

from foveate.backends.base import INSTALL_GPU, Backend
from foveate.backends.cuda.packages import mixed_packages
from foveate.errors import SetupError, one_line
from foveate.settings import Settings
from foveate.system import heap

NO_GPU = (
    "No NVIDIA GPU is visible. Check `nvidia-smi`, and give a container its GPU "
    "(`docker run --gpus all`), or pass --device cpu."
)


def gpu_present() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    under_wsl = Path("/dev/dxg").exists() and ctypes.util.find_library("cuda") is not None
    return under_wsl or any(Path("/dev").glob("nvidia[0-9]*"))


def resolve(device: str) -> list[str]:
    """One device for each worker."""
    kind, _, indexes = device.partition(":")
    if kind == "auto":
        kind = "cuda" if gpu_present() else "cpu"
    elif kind == "cuda" and not gpu_present():
        raise SetupError(NO_GPU)
    if kind == "cpu" and not indexes:
        return [kind]
    return [f"{kind}:{int(index)}" for index in (indexes or "0").split(",")]


def take_over(device: str) -> None:
    """Sets this whole process up for the device, which a library must leave to its host."""
    heap.share_between_threads()
    if device.startswith("cpu"):
        return
    show_only(device)
    # Decoders and engines have more streams than CUDA's usual 8 queues, and streams
    # that share a queue wait for each other.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")


def open_backend(device: str, settings: Settings) -> Backend:
    """A GPU's back end uses the first GPU that this process sees."""
    if device.startswith("cpu"):
        from foveate.backends.cpu.backend import CpuBackend

        return CpuBackend(device, settings)
    try:
        from foveate.backends.cuda.backend import CudaBackend

        return CudaBackend(device, settings)
    except Exception as error:  # packages that don't suit each other raise anything
        cause = one_line(error)
        if mixed := mixed_packages():
            raise SetupError(f"{mixed} The error was: {cause}") from None
        if not isinstance(error, ImportError):
            raise
        raise SetupError(
            f"A GPU is present, but not its libraries ({cause}). {INSTALL_GPU}"
        ) from None


def show_only(device: str) -> None:
    """Makes `device` number 0 for every thread and child. Call it before CUDA starts."""
    index = int(device.partition(":")[2])
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible and index > visible.count(","):
        raise SetupError(f"There is no {device}: CUDA_VISIBLE_DEVICES is {visible}.")
    os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[index] if visible else str(index)
