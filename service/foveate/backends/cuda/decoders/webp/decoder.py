"""Runs the kernel of kernels/webp/ over a batch of files."""

from imagecodecs import webp_encode

from foveate.backends.cuda.decoders.launcher import Launcher
from foveate.backends.cuda.decoders.webp.program import PROGRAM
from foveate.decoders.webp import SPEC
from foveate.images.samples import sample


class WebpDecoder(Launcher):
    spec = SPEC
    blocks = False
    tolerance = 0

    def __init__(self) -> None:
        super().__init__(PROGRAM)

    def samples(self) -> list[bytes]:
        return [bytes(webp_encode(sample(seed).bgr, 80, lossless=False)) for seed in (0, 1)]
