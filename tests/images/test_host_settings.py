"""The readers share a process with the user's program, whose settings of Pillow are its own."""

import subprocess
import sys

import pytest
from PIL import Image, ImageFile

from foveate.errors import RequestError
from tests.support.decoded import shown
from tests.support.pictures import assert_close, card, encoded, texture

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM"]
IMPORT = """
import logging, warnings, cv2, pillow_heif, tifffile
from PIL import Image, TiffImagePlugin
def settings():
    return (Image.MAX_IMAGE_PIXELS, [each for each in warnings.filters if "PIL" in str(each)],
        cv2.getNumThreads(), cv2.utils.logging.getLogLevel(), "HEIF" in Image.OPEN,
        logging.getLogger("tifffile").level, TiffImagePlugin.READ_LIBTIFF)
before = settings()
import foveate.images.decode
assert settings() == before, (before, settings())
"""


def test_an_import_changes_none_of_them():
    assert subprocess.run([sys.executable, "-c", IMPORT]).returncode == 0


@pytest.mark.parametrize("format", FORMATS)
def test_the_hosts_limit_on_pixels_is_not_ours(format, monkeypatch):
    expected = shown(data := encoded(card(), format))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert_close(shown(data), expected, 0)


@pytest.mark.parametrize("format", FORMATS)
def test_a_host_that_loads_truncated_pictures_gets_no_label_for_one(format, monkeypatch):
    data = encoded(Image.fromarray(texture(67, 45)), format)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with pytest.raises(RequestError):
        shown(data[: len(data) * 3 // 4])
