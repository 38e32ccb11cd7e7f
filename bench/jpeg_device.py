"""Runs a JPEG decoder on the GPU, on files that are told their size, rightly or not."""

from bench import device
from foveate.backends.cuda.decoders.jpeg.decoder import BaselineDecoder, ProgressiveDecoder
from foveate.decoders.base import Claim
from foveate.decoders.jpeg import baseline_scratch, progressive_scratch


class DeviceDecoder:
    def __init__(self, progressive=False):
        self.decoder = ProgressiveDecoder() if progressive else BaselineDecoder()
        self._scratch = progressive_scratch if progressive else baseline_scratch

    def claims(self, jpegs):
        return [
            Claim(width, height, 1, [data], self._scratch(len(data), width, height))
            for data, width, height in jpegs
        ]

    def __call__(self, jpegs):
        """Gives each file's BGR pixels, or None if it is declined."""
        return device.decode(self.decoder, self.claims(jpegs), scratch_is_shared=True)
