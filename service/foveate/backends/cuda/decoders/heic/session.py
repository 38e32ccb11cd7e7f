"""Decodes the tiles of one file after another on NVDEC."""

import io
import weakref
from collections.abc import Sequence
from ctypes import c_uint, c_void_p
from typing import Any, NamedTuple

import numpy as np
import pillow_heif
from cupy.cuda import runtime

from foveate.backends.cuda.decoders.heic import nvcuvid
from foveate.backends.cuda.decoders.heic.nvcuvid import NvdecError
from foveate.images.geometry import Size
from foveate.images.heif.grid import as_stream, only_frame

_SURFACES = 2  # a surface is NVDEC's memory for one frame. One is copied while the other fills.


class Tile(NamedTuple):
    address: int
    """Its HEVC bytes lie here in host memory."""
    length: int
    target: int
    """Its levels belong at this device address, in the NV12 layout."""


def encoded(bgr: np.ndarray, tile_size: int = 0) -> bytes:
    """Makes a HEIC file: a grid, or with no tile size a single frame."""
    picture = pillow_heif.from_bytes("BGR", (bgr.shape[1], bgr.shape[0]), bgr.tobytes())
    picture.save(file := io.BytesIO(), tile_size=tile_size, enc_params={"preset": "ultrafast"})
    return file.getvalue()


class Session:
    """A hardware decoder for one size of tile. It is slow to make, so it serves many files."""

    def __init__(self, size: Size) -> None:
        self.size, self._handle = size, c_void_p()
        black = only_frame(encoded(np.zeros((size[1], size[0], 3), np.uint8)))
        self._black = np.frombuffer(b"".join(as_stream(black)), np.uint8)
        library = nvcuvid.library()
        options = nvcuvid.DecoderOptions(
            size=size,
            max_size=size,
            output_size=size,
            codec=nvcuvid.HEVC,
            chroma=nvcuvid.CHROMA_420,
            flags=nvcuvid.DEDICATED_ENGINES,
            surfaces=_SURFACES,
            output_surfaces=_SURFACES,
        )
        library.cuvidCreateDecoder(self._handle, options)
        weakref.finalize(self, library.cuvidDestroyDecoder, self._handle).atexit = False

    def decode(self, tiles: Sequence[Tile], stream: Any) -> tuple[int, int] | None:
        """Returns the matrix and the range that the tiles state, or None if one is damaged.

        NVDEC fills a gap in a frame with what its surface held before. It reports such a frame,
        and in case some GPU does not, we blacken the surfaces first.
        """
        black = Tile(self._black.ctypes.data, self._black.size, tiles[0].target)
        try:
            if not _Sequence(self._handle, self.size, [black] * _SURFACES, stream).run():
                raise NvdecError("NVDEC can't decode a black frame")
            return _Sequence(self._handle, self.size, tiles, stream).run()
        finally:
            stream.synchronize()  # the session's next user has another stream


class _Sequence:
    """Takes frames through a decoder. Its parser is new, so it knows nothing of earlier files."""

    def __init__(self, decoder: c_void_p, size: Size, tiles: Sequence[Tile], stream: Any) -> None:
        self._decoder, self._size, self._tiles, self._stream = decoder, size, tiles, stream
        self._library = nvcuvid.library()
        self._colours: set[tuple[int, int]] = set()
        self._queued = self._copied = 0
        self._is_sound = True

    def run(self) -> tuple[int, int] | None:
        parser = c_void_p()
        options = nvcuvid.ParserOptions(
            codec=nvcuvid.HEVC,
            surfaces=_SURFACES,
            on_format=nvcuvid.OnFormat(self._check_format),
            on_frame=nvcuvid.OnFrame(self._queue),
        )
        self._library.cuvidCreateVideoParser(parser, options)
        try:
            for count, tile in enumerate(self._tiles, 1):
                packet = nvcuvid.Packet(nvcuvid.END_OF_PICTURE, tile.length, tile.address)
                self._library.cuvidParseVideoData(parser, packet)
                if not self._is_sound or self._queued != count:
                    return None
                self._copy_until(count - _SURFACES + 1)
            self._copy_until(self._queued)
        except NvdecError:
            return None
        finally:
            self._library.cuvidDestroyVideoParser(parser)
        return self._colours.pop() if self._is_sound and len(self._colours) == 1 else None

    def _check_format(self, _: object, pointer: Any) -> int:
        """The parser calls this before the first frame. Zero stops it."""
        stated, size = pointer.contents, self._size
        self._is_sound &= (
            (*stated.size, *stated.shown) == (*size, 0, 0, *size)
            and stated.chroma == nvcuvid.CHROMA_420
            and not any(stated.extra_bits)
        )
        self._colours.add((stated.matrix, stated.full_range))
        return self._is_sound

    def _queue(self, _: object, pointer: Any) -> int:
        """The parser calls this for each frame. One that is not intra would build on others."""
        frame = pointer.contents
        self._is_sound &= bool(frame.is_intra) and self._queued - self._copied < _SURFACES
        if self._is_sound:
            frame.surface = self._queued % _SURFACES
            try:
                self._library.cuvidDecodePicture(self._decoder, frame)
                self._queued += 1
            except NvdecError:  # an exception can't pass through the parser
                self._is_sound = False
        return self._is_sound

    def _copy_until(self, count: int) -> None:
        library, decoder, stream = self._library, self._decoder, self._stream.ptr
        width, rows = self._size[0], self._size[1] * 3 // 2
        options = nvcuvid.MapOptions(progressive=True, stream=stream)
        source, pitch, outcome = c_void_p(), c_uint(), nvcuvid.DecodeStatus()
        while self._copied < count:
            surface, target = self._copied % _SURFACES, self._tiles[self._copied].target
            library.cuvidMapVideoFrame64(decoder, surface, source, pitch, options)  # this waits
            try:
                library.cuvidGetDecodeStatus(decoder, surface, outcome)
                self._is_sound &= outcome.status == nvcuvid.SUCCESS
                sides = target, width, source.value, pitch.value, width, rows
                runtime.memcpy2DAsync(*sides, runtime.memcpyDeviceToDevice, stream)
            finally:
                library.cuvidUnmapVideoFrame64(decoder, source)
            self._copied += 1
