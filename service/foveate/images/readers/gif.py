"""Reads GIF."""

from PIL.GifImagePlugin import GifImageFile

from foveate.images.readers.base import Reader


class _FirstFrame(GifImageFile):
    """Keeps Pillow from filling a canvas for the second frame before the size has been checked."""

    @property
    def disposal_method(self) -> int:
        return 0

    @disposal_method.setter
    def disposal_method(self, stated: int) -> None:
        """Ignores how the frame is cleared away, which matters only to the next one."""


class GifReader(Reader):
    _plugin = _FirstFrame
