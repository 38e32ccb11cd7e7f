"""PBM, PGM and PPM."""

from foveate.images.readers.base import Loaded, Reader


class NetpbmReader(Reader):
    """Leaves samples that are written as text, or have an unusual maximum, to OpenCV."""

    def load(self) -> Loaded:
        codec, _, _, arguments = self._image.tile[0]
        if codec == "raw":
            return super().load()
        maximum = arguments[-1] if isinstance(arguments, tuple) else 1
        if codec == "ppm_plain":
            # OpenCV wants white space after the last number, and scales 8-bit text itself.
            return self._load_by_opencv(self._data + b"\n", max(maximum, 255))
        return self._load_by_opencv(self._data, maximum)
