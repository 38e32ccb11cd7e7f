"""Reads TIFF. tifffile reads the tags, and the pixels too wherever Pillow would get them wrong."""

import io
import itertools
import math
import struct
import weakref

import tifffile
from PIL import Image, TiffTags, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from foveate.errors import ImageTooLarge, TruncatedImage, UnsupportedMedia
from foveate.images import exif, formats, limits
from foveate.images.geometry import upright_size
from foveate.images.readers import tiff_samples
from foveate.images.readers.base import Loaded, Reader

_MAX_PAGES = 16
_MAX_DIRECTORY_BYTES = 4 << 20
_MAX_SAMPLE_BYTES = 2 << 30
_MAX_REREAD_BYTES = 1 << 28
_SENSOR_DATA = (tifffile.PHOTOMETRIC.CFA, tifffile.PHOTOMETRIC.LINEAR_RAW)
_PER_LEVEL = ("ColorMap", "TransferFunction")  # with 16 bits, each has 3 x 65,536 numbers
_PLANAR_COLOURS = [tifffile.PHOTOMETRIC[name] for name in ("RGB", "SEPARATED", "YCBCR")]
# A fax is black on white, and the old JPEG compression implies YCbCr.
_SELF_EVIDENT = [
    tifffile.COMPRESSION[name] for name in ("CCITTRLE", "CCITTFAX3", "CCITTFAX4", "OJPEG")
]
_STRINGS = (tifffile.DATATYPE.BYTE, tifffile.DATATYPE.ASCII, tifffile.DATATYPE.UNDEFINED)


class _ByLibtiff(TiffImageFile):
    """Uses libtiff even with no compression, where Pillow misreads YCbCr and some tiles."""

    use_load_libtiff = property(lambda self: True, lambda self, usual: None)

    def load_prepare(self) -> None:
        """Allocates the picture without applying the host program's limit on its size."""
        if self._im is None:
            self.im = Image.new(self.mode, self._tile_size, None).im
        super().load_prepare()


class TiffReader(Reader):
    """Reads the first page that is not a thumbnail."""

    _plugin = _ByLibtiff

    def __init__(self, data: bytes) -> None:
        file = _DirectoryFile(data)
        weakref.finalize(self, file.close)  # tifffile's cycles would keep the upload in memory
        # As plain TIFF: for these dialects tifffile would go through every page.
        tiff = tifffile.TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False)
        self._page = page = _main_page(tiff)
        _check_cost(page, len(data))
        if "PhotometricInterpretation" not in page.tags and page.compression not in _SELF_EVIDENT:
            raise UnsupportedMedia(
                "This TIFF has no PhotometricInterpretation tag, so nothing says which colours "
                "its samples stand for. Save it again with a program that writes the tag."
            )
        self._turn = exif.valid_orientation(page.tags.valueof("Orientation"))
        self.size = upright_size(page.imagewidth, page.imagelength, self._turn)
        file.bytes_left = math.inf
        self.profile = page.tags.valueof("InterColorProfile")
        self._by_pillow = _suits_pillow(page)
        if self._by_pillow:
            try:
                super().__init__(_starting_at(page, data))
            except UnidentifiedImageError:
                self._by_pillow = False

    def load(self) -> Loaded:
        if not self._by_pillow:
            size = self._page.imagewidth, self._page.imagelength
            return Loaded(tiff_samples.read(self._page), size, self._turn)
        # Pillow would load these directories too, whatever their size or state.
        tags = self._image.getexif()
        for pointer in TiffTags.TAGS_V2_GROUPS.keys() & set(tags):
            del tags[pointer]
        try:
            self._image.load()  # this turns it upright
        except OSError:
            tiff_samples.check_whole(self._page)  # libtiff's error is only a number
            raise
        return Loaded(self._image, self._image.size, 1)


class _DirectoryFile(io.BytesIO):
    """Stops tifffile before it makes a Python object of each of millions of numbers."""

    bytes_left: float = _MAX_DIRECTORY_BYTES

    def read(self, size: int | None = -1, /) -> bytes:
        piece = super().read(size)
        self.bytes_left -= len(piece)
        if self.bytes_left < 0:
            raise ImageTooLarge(f"The TIFF has more than {_MAX_DIRECTORY_BYTES >> 20} MiB of tags.")
        return piece


def _main_page(tiff: tifffile.TiffFile) -> tifffile.TiffPage:
    if not tiff.pages:
        raise TruncatedImage("The TIFF file is cut off before its first page.")
    first = tiff.pages.first
    # Cameras put a preview first, and the sensor's data in a directory under it.
    is_preview = "Make" in first.tags and first.is_reduced and first.subifds
    if first.is_dng or is_preview or first.photometric in _SENSOR_DATA:
        raise formats.camera_raw("DNG" if first.is_dng else "NEF, ARW, PEF or the like")
    under = list(itertools.islice(first.pages or (), _MAX_PAGES))
    if any(page.aspage().photometric in _SENSOR_DATA for page in under):
        raise formats.camera_raw("NEF, ARW, PEF or the like")
    pages = itertools.chain([first], under, itertools.islice(tiff.pages, _MAX_PAGES))
    return next((page for each in pages if not (page := each.aspage()).is_reduced), first)


def _check_cost(page: tifffile.TiffPage, file_size: int) -> None:
    for tag in page.tags:
        most = 3 << 16 if tag.name in _PER_LEVEL else limits.MAX_PIECES
        if tag.count > most and tag.dtype not in _STRINGS:
            raise limits.too_many_pieces()
    if math.prod(page.chunked) > limits.MAX_PIECES:
        raise limits.too_many_pieces()
    if not page.dataoffsets or max(page.dataoffsets) >= file_size:
        raise TruncatedImage("The TIFF file is cut off.")
    if sum(min(count, file_size) for count in page.databytecounts) > file_size + _MAX_REREAD_BYTES:
        raise ImageTooLarge("The TIFF's strips or tiles share the same bytes many times over.")
    width, height = size = page.imagewidth, page.imagelength
    if page.is_tiled:
        width, height = width + -width % page.tilewidth, height + -height % page.tilelength
    pixels = width * height * max(page.imagedepth, page.tiledepth)
    limits.check_hidden_pixels(size, pixels, page.samplesperpixel)
    sample_bytes = pixels * page.samplesperpixel * (page.dtype.itemsize if page.dtype else 1)
    if sample_bytes > _MAX_SAMPLE_BYTES:
        raise ImageTooLarge(
            f"The TIFF's samples take more than {_MAX_SAMPLE_BYTES >> 30} GiB. Save it in 8 bits."
        )


def _suits_pillow(page: tifffile.TiffPage) -> bool:
    is_planar = page.planarconfig == tifffile.PLANARCONFIG.SEPARATE and page.samplesperpixel > 1
    misread = (
        page.dtype not in ("bool", "uint8")
        or (page.parent.is_bigtiff and page.parent.byteorder == ">")
        or page.compression == tifffile.COMPRESSION.WEBP
        or (is_planar and page.photometric not in _PLANAR_COLOURS)
        or (is_planar and page.is_subsampled)
        or tiff_samples.has_8_bit_palette(page)
        or 0 in page.dataoffsets  # a sparse file
    )
    doubtful = is_planar or page.samplesperpixel > 4
    return not (misread or (doubtful and tiff_samples.can_read(page)))


def _starting_at(page: tifffile.TiffPage, data: bytes) -> bytes:
    """Returns the file with its header pointing at `page`, which Pillow then opens first."""
    if page is page.parent.pages.first:
        return data
    pointer = struct.pack(page.parent.tiff.offsetformat, page.offset)
    return data[: len(pointer)] + pointer + data[2 * len(pointer) :]
