"""Turns a Python caller's picture into a file that foveate reads, with no pixel changed."""

import io
import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from foveate.images.geometry import Box

Array: TypeAlias = NDArray[np.uint8] | NDArray[np.uint16]
Picture: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | Array

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


class Bitmap:
    """Holds a copy of an image or an array as a file. Compressing takes longer than sending."""

    def __init__(self, source: Image.Image | Array) -> None:
        self._source: Image.Image | Array
        if isinstance(source, Image.Image):
            source = ImageOps.exif_transpose(source)  # always a copy
            if source.mode in ("L", "RGB") and not {"icc_profile", "transparency"} & {*source.info}:
                source = np.asarray(source)
        if isinstance(source, Image.Image):
            self._source, self.uncompressed = source, _save_image(source, compress=False)
        elif source.dtype == np.uint8 and source.shape[2:] != (4,):
            self.uncompressed = file = _netpbm_of(source)
            self._source = np.ndarray(source.shape, np.uint8, file, len(file) - source.size)
        else:
            self._source, self.uncompressed = source.copy(), _save_tiff(source, compress=False)

    def compressed(self) -> bytes:
        source = self._source
        if isinstance(source, np.ndarray):
            if source.dtype != np.uint8:  # Pillow has no 16-bit colour
                return _save_tiff(source, compress=True)
            source = Image.fromarray(source)
        return _save_image(source, compress=True)


Held: TypeAlias = str | os.PathLike[str] | bytes | Bitmap


def hold(picture: Picture) -> Held:
    """Keeps the picture as it is now, so that its owner may close it or draw the next frame."""
    if isinstance(picture, str | bytes | os.PathLike):
        return picture
    if isinstance(picture, bytearray | memoryview):
        return bytes(picture)
    if isinstance(picture, Image.Image):
        return Bitmap(picture)
    if isinstance(picture, np.ndarray):
        return Bitmap(_checked(picture))
    if hasattr(picture, "read") and isinstance(picture.read(0), bytes):
        return picture.read()
    raise TypeError(
        'A picture is a path, bytes, a file opened with "rb", a Pillow image or an RGB array, '
        f"not a {type(picture).__name__}."
    )


def is_one_picture(pictures: object) -> bool:
    """Tells a picture from a collection of them. An array's rows would pass for grey pictures."""
    if isinstance(pictures, np.ndarray):
        return pictures.dtype.kind == "u" and pictures.shape[2:] in ((), (3,), (4,))
    return isinstance(pictures, str | bytes | os.PathLike | io.BufferedIOBase | io.RawIOBase)


def netpbm(samples: bytes | memoryview, shape: Sequence[int]) -> bytes:
    """Makes a file of 8-bit samples. Their shape is height and width, and then 3 for RGB."""
    kind = b"P6" if len(shape) == 3 else b"P5"
    return b"".join([b"%b %d %d 255\n" % (kind, shape[1], shape[0]), samples])


def box_of(edges: Iterable[float]) -> Box:
    """Takes a box's left, top, right and bottom as any kind of number, as a detector gives them."""
    numbers = (edge if isinstance(edge, Integral) else float(edge) for edge in edges)
    return Box.parse(",".join(map(str, numbers)))


def _checked(array: Array) -> Array:
    # Floats may run to 1 or to 255, and a guess would give a wrong answer.
    is_picture = array.ndim >= 2 and array.size and array.shape[2:] in ((), (3,), (4,))
    if array.dtype.name not in ("uint8", "uint16") or not is_picture:
        raise ValueError(
            "An array must be uint8 or uint16, and height x width x 3 (RGB), x 4 (RGBA) or grey. "
            f"This one is {array.dtype}, of shape {array.shape}."
        )
    return array


def _netpbm_of(array: Array) -> bytes:
    if array.ndim == 2 or array.flags.c_contiguous:
        return netpbm(np.ascontiguousarray(array).data, array.shape)
    # NumPy would copy a view such as OpenCV's frame[..., ::-1] three bytes at a time.
    head = netpbm(b"", array.shape)
    file = io.BytesIO(head.ljust(len(head) + array.size))
    with file.getbuffer() as memory:
        pixels = np.frombuffer(memory, np.uint8, offset=len(head)).reshape(array.shape)
        for channel in range(3):
            pixels[..., channel] = array[..., channel]
        del pixels
    return file.getvalue()


def _save_tiff(array: Array, compress: bool) -> bytes:
    import tifffile  # it is slow to import, and few pictures need it

    file = io.BytesIO()
    tifffile.imwrite(
        file,
        array,
        photometric="rgb" if array.ndim == 3 else "minisblack",
        planarconfig="contig" if array.ndim == 3 else None,
        compression="zlib" if compress else None,
        predictor=compress,
    )
    return file.getvalue()


def _save_image(image: Image.Image, compress: bool) -> bytes:
    file = io.BytesIO()
    # Only a PNG can mark one colour as transparent.
    if image.mode in _PNG_MODES and (compress or image.mode == "P" or "transparency" in image.info):
        image.save(file, "PNG", compress_level=int(compress))
    else:
        image.save(file, "TIFF", compression="tiff_adobe_deflate" if compress else "raw")
    return file.getvalue()
