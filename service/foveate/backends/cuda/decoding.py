"""Opens the decoders that work on this GPU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np

from foveate.backends.cuda import capture
from foveate.backends.cuda.decoders.base import Decoder
from foveate.backends.cuda.decoders.heic.decoder import HeicDecoder
from foveate.backends.cuda.decoders.jpeg.decoder import BaselineDecoder, ProgressiveDecoder
from foveate.backends.cuda.decoders.png.decoder import PngDecoder
from foveate.backends.cuda.decoders.webp.decoder import WebpDecoder
from foveate.backends.cuda.stage import CudaStage
from foveate.errors import Unavailable
from foveate.images.decode import decode
from foveate.images.records import Picture
from foveate.images.upload import Upload

DECODERS: dict[str, Callable[[], Decoder]] = {
    "JPEG": BaselineDecoder,
    "progressive": ProgressiveDecoder,
    "PNG": PngDecoder,
    "WebP": WebpDecoder,
    "HEIC": HeicDecoder,
}
"""`foveate doctor` and the messages call each by this name."""


def open_stage(setting: str, memory_bytes: int) -> tuple[CudaStage, str]:
    """Gives a stage with the decoders that pass their check, and says why any others are not."""
    decoders, causes = [], []
    # NVRTC compiles them side by side.
    with capture.opening, ThreadPoolExecutor(len(DECODERS)) as threads:
        for opening in [
            threads.submit(open_decoder, kind) for kind in DECODERS if setting != "cpu"
        ]:
            try:
                decoders.append(opening.result())
            except Unavailable as error:
                causes.append(str(error))
        cupy.cuda.runtime.setDevice(0)  # a new thread has no CUDA context yet
        return CudaStage(memory_bytes, decoders), ". ".join(causes)


def open_decoder(kind: str) -> Decoder:
    """Raises Unavailable unless the decoder opens and agrees with the CPU."""
    cupy.cuda.runtime.setDevice(0)
    try:
        decoder = DECODERS[kind]()
        for file in decoder.samples():
            _check(decoder, file)
    except Unavailable as error:
        raise Unavailable(
            f"The {kind} decoder fails. {error}: decoding its files on the CPU"
        ) from None
    return decoder


def _check(decoder: Decoder, file: bytes) -> None:
    expected = np.frombuffer(decode(file, decoder.spec.format).bgr, np.uint8)
    if not (claim := decoder.spec.claim(Upload([file]), None)):
        raise Unavailable("It does not take a plain file")
    payload = np.frombuffer(b"".join(claim.payload), np.uint8)
    picture = Picture(payload.ctypes.data, payload.size, *claim[:3])
    scratch = expected.size + -expected.size % 256
    stage = CudaStage(scratch + claim.scratch_bytes, [decoder])
    if not stage.submit(decoder.spec.name, [picture], [0], [scratch]).result().addresses[0]:
        raise Unavailable("It declines a plain file")
    stage.memory.download(pixels := np.empty_like(expected), cupy.cuda.Stream.null)
    cupy.cuda.Stream.null.synchronize()
    if (error := np.abs(pixels.astype(int) - expected).max()) > decoder.tolerance:
        raise Unavailable(f"Its pixels are up to {error} levels from the CPU's")
