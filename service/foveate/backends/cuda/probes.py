"""Finds out whether the GPU and its JPEG codecs work, and words the cure if not."""

import functools

import cupy
import cv2
import numpy as np
from cuda.pathfinder import DynamicLibNotFoundError

from foveate.backends import selfcheck
from foveate.backends.cuda import kernels
from foveate.backends.cuda.lanes import Lane
from foveate.backends.cuda.memory import Buffer, download, upload
from foveate.backends.cuda.nvjpeg import Encoder, HardwareDecoder, NvjpegError
from foveate.backends.devices import INSTALL_GPU
from foveate.errors import SetupError, one_line

# Right codecs differ in how they resample chroma; wrong colours come out near 10 dB.
_MIN_PSNR = 25
_SAMPLINGS = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420)
_CHECK_DRIVER = (
    "Check the GPU's number and `nvidia-smi`; CUDA 12 needs driver 525 and CUDA 13 needs 580; "
    "a container needs the `compute` capability."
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


def check_compiler() -> None:
    try:
        kernels.kernel("pack.cu", "pack")
    except Exception as error:
        raise SetupError(
            f"NVRTC can't compile kernels ({one_line(error)}). {INSTALL_GPU}"
        ) from None


def open_decoder(interpolate: bool = False) -> HardwareDecoder:
    """A hardware decoder that agrees with the CPU. Raises NvjpegError if there is none."""
    try:
        decoder = HardwareDecoder(interpolate)
    except DynamicLibNotFoundError:
        raise SetupError(f"A GPU is present, but nvJPEG is not. {INSTALL_GPU}") from None
    except NvjpegError as error:
        raise NvjpegError(
            f"The GPU has no JPEG hardware, or its container no `video` capability ({error})"
        ) from None
    lane = Lane(0, decoder)
    for seed, sampling in enumerate(_SAMPLINGS):
        sample = selfcheck.sample(seed, sampling)
        if lane.stage(selfcheck.records([sample], None, as_jpeg=True)):
            raise NvjpegError("The hardware decoder refuses a plain JPEG")
        pixels = np.empty_like(sample.bgr)
        download(pixels, lane.pixels.address, cupy.cuda.Stream.null)
        cupy.cuda.Stream.null.synchronize()
        if (psnr := selfcheck.psnr(pixels, sample.bgr)) < _MIN_PSNR:
            raise NvjpegError(f"The hardware decoder is only {psnr:.1f} dB from the CPU's")
    return decoder


@functools.cache
def open_encoder() -> Encoder:
    """The one encoder, if the CPU reads its files as the picture. Raises NvjpegError if not."""
    try:
        encoder = Encoder()
    except DynamicLibNotFoundError:
        raise NvjpegError("nvJPEG is not installed") from None
    bgr, stream = selfcheck.sample(1).bgr, cupy.cuda.Stream.null
    pixels = Buffer(bgr.nbytes)
    upload(pixels.address, bgr.ctypes.data, bgr.nbytes, stream)
    jpeg = encoder.encode(pixels.address, (bgr.shape[1], bgr.shape[0]), stream)
    decoded = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    if decoded is None or selfcheck.psnr(decoded, bgr) < _MIN_PSNR:
        raise NvjpegError("nvJPEG's encoder does not reproduce a picture")
    return encoder
