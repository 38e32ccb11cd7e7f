"""Which files the workers' decoders take. This half of a decoder needs no GPU library."""

from collections.abc import Iterable

from foveate.decoders import heic, jpeg, png, webp
from foveate.decoders.base import PIXELS, Claim, DecoderSpec
from foveate.images.upload import Upload

DECODERS = {
    spec.name: spec
    for spec in (PIXELS, jpeg.BASELINE, jpeg.PROGRESSIVE, jpeg.CPU, png.SPEC, heic.SPEC, webp.SPEC)
}


def choose(
    names: Iterable[str], upload: Upload, format: str, has_free_core: bool = False
) -> tuple[DecoderSpec, Claim] | None:
    """Finds the first of those decoders that takes the file. None leaves it to the CPU.

    A core is free while there are no more pictures in flight than cores.
    """
    for name in names:
        if (spec := DECODERS[name]).format == format:
            if has_free_core and spec.core_is_quicker(upload):
                return None
            if claim := spec.claim(upload, None):
                return spec, claim
    return None
