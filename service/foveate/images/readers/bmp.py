"""BMP."""

from foveate.images.readers.base import Loaded, Reader


class BmpReader(Reader):
    """Leaves run-length coding to OpenCV."""

    def load(self) -> Loaded:
        if self._image.tile[0].codec_name != "bmp_rle":
            return super().load()
        return self._load_by_opencv(self._data)
