"""Runs the kernels of kernels/png/ over a batch of files."""

import io

from PIL import Image

from foveate.backends.cuda.decoders.launcher import Launcher
from foveate.backends.cuda.decoders.png.program import PROGRAM
from foveate.decoders.png import SPEC
from foveate.images.samples import sample


class PngDecoder(Launcher):
    spec = SPEC
    blocks = False
    tolerance = 0

    def __init__(self) -> None:
        super().__init__(PROGRAM)

    def samples(self) -> list[bytes]:
        picture = Image.fromarray(sample(1).bgr)
        translucent = Image.merge("RGBA", (*picture.split(), picture.convert("L")))
        return [_saved(each) for each in (picture, translucent, picture.quantize(16))]


def _saved(picture: Image.Image) -> bytes:
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
