"""GIF."""

from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile

from foveate.images.limits import MeteredFile
from foveate.images.readers.base import Reader


class GifReader(Reader):
    """Keeps Pillow from filling a canvas for the second frame before the size has been checked."""

    def _open(self, file: MeteredFile, format: str) -> ImageFile:
        return _FirstFrame(file)


class _FirstFrame(GifImageFile):
    @property
    def disposal_method(self) -> int:
        return 0

    @disposal_method.setter
    def disposal_method(self, stated: int) -> None:
        """How a frame is cleared away matters only to the next one."""
