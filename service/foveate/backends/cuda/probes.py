"""Finds out whether the GPU and its JPEG encoder work, and words the cure if not."""

import cupy
import cv2

from foveate.backends.base import INSTALL_GPU
from foveate.backends.cuda import kernels, support
from foveate.backends.cuda.memory import Buffer
from foveate.backends.cuda.nvjpeg import Encoder, NvjpegError
from foveate.errors import SetupError, one_line
from foveate.images.samples import psnr, sample

_MIN_PSNR = 25  # rounding and halved chroma cost less than this, and a wrong colour far more
_CHECK_DRIVER = (
    f"Check the GPU's number and `nvidia-smi`; the oldest drivers are {support.DRIVERS}; "
    "a container needs the `compute` capability, and on GKE "
    "LD_LIBRARY_PATH=/usr/local/nvidia/lib64."
)
_MAKE_ROOM = (
    "Stop some of the programs that `nvidia-smi` lists: "
    "a GPU takes only so many, even with memory to spare."
)


def start_cuda() -> None:
    try:
        cupy.cuda.runtime.setDevice(0)
        cupy.cuda.runtime.deviceSynchronize()
    except Exception as error:  # CuPy's own errors, or a library that does not load
        cause = one_line(error)
        cure = _MAKE_ROOM if "out of memory" in cause else _CHECK_DRIVER
        raise SetupError(f"CUDA does not start ({cause}). {cure} Or pass --device cpu.") from None


def describe_gpu() -> str:
    start_cuda()
    name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    return f"{name}, sm_{cupy.cuda.Device(0).compute_capability}"


def describe_support() -> str:
    cuda, card = cupy.cuda.runtime, int(cupy.cuda.Device(0).compute_capability)
    return support.describe(card, cuda.driverGetVersion(), cuda.runtimeGetVersion())


def check_compiler() -> None:
    try:
        kernels.kernel("pack.cu", "pack<float>")
    except Exception as error:
        raise SetupError(
            f"NVRTC can't compile kernels ({one_line(error)}). {INSTALL_GPU}"
        ) from None


def open_encoder() -> Encoder:
    """Gives a new encoder whose file the CPU reads as the picture. Raises NvjpegError if not."""
    encoder, bgr, stream = Encoder(), sample(1).bgr, cupy.cuda.Stream.null
    pixels = Buffer(bgr.nbytes)
    pixels.upload(bgr.ctypes.data, bgr.nbytes, stream)
    jpeg = encoder.encode(pixels.address, (bgr.shape[1], bgr.shape[0]), stream)
    decoded = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    if decoded is None or psnr(decoded, bgr) < _MIN_PSNR:
        raise NvjpegError("nvJPEG's encoder does not reproduce a picture")
    return encoder
